/* Inlined calls, files and lines. Only the units and functions that are asked about get parsed. */
#pragma once

#include "base/arena.h"
#include "binaries/file_query.h"
#include "symbols/source_line.h"

struct dwarf_lines;

/*
 * Reads the DWARF in `fd`, which is a binary or its debug file. `finder` must outlive the reader.
 * Gives 0, -ENOENT if there is none, or another code.
 */
int dwarf_lines_open(int fd, const struct file_finder *finder, struct dwarf_lines **reader);

/* These two accept NULL. */
void dwarf_lines_free(struct dwarf_lines *reader);
size_t dwarf_lines_memory(const struct dwarf_lines *reader);

/*
 * Fills empty `lines`, with strings that are the reader's or in `arena`; leaves them empty if DWARF
 * has nothing to add. If a `symbol` of `symbols` covers the address, its name must be in the buffer
 * of `lines`. It then names the outermost function, so that this reads the same without DWARF,
 * unless it belongs to another function that was folded onto this one. Gives 0, -ENOMEM, or another
 * code after which the reader is of no more use.
 */
int dwarf_lines_find(struct dwarf_lines *reader, u64 address, const struct symtab *symbols,
		     const struct symbol *symbol, struct arena *arena, struct source_lines *lines);

/* A function and a place in it, as the compiler knows them. */
struct source_site {
	const char *name; /* the linkage name, or else the plain one; may be NULL */
	u32 line, start_line, discriminator;
};

/* What lies at an address, innermost first. */
struct source_sites {
	struct source_site items[MAX_INLINE_DEPTH];
	size_t count;
	char buffer[MAX_MANGLED_SIZE];
};

/* As dwarf_lines_find(), for a profile that goes back to the compiler. */
int dwarf_lines_find_sites(struct dwarf_lines *reader, u64 address, const struct symtab *symbols,
			   const struct symbol *symbol, struct source_sites *sites);

/* The MD5 that the unit at `address` has for the source file `path`. False if it has none. */
bool dwarf_lines_checksum(struct dwarf_lines *reader, u64 address, const char *path,
			  u8 md5[MD5_SIZE]);
