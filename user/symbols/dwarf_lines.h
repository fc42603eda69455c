/* Inlined calls, files and lines. Only the units and functions that are asked about get parsed. */
#pragma once

#include "base/arena.h"
#include "symbols/source_line.h"
#include "symbols/store.h"

struct dwarf_lines;

/*
 * Reads the DWARF in `fd`, which is `binary` or its debug file; `root` is where its path holds.
 * Gives 0, -ENOENT if there is none, or another code.
 */
int dwarf_lines_open(struct binary *binary, int fd, int root, struct dwarf_lines **reader);

/* These two accept NULL. */
void dwarf_lines_free(struct dwarf_lines *reader);
size_t dwarf_lines_memory(const struct dwarf_lines *reader);

/*
 * Fills empty `lines`, with strings that are the reader's or in `arena`. The last line's name is
 * NULL if DWARF has a position for the address but no function. Gives 0, -ENOMEM, or FILE_TOO_LARGE
 * once the reader has used more time than any honest file needs.
 */
int dwarf_lines_find(struct dwarf_lines *reader, u64 address, struct arena *arena,
		     struct source_lines *lines);
