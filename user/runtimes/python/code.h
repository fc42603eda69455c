/* Decodes the code objects that BPF has copied from a process. They may hold anything. */
#pragma once

#include "base/arena.h"
#include "symbols/source_line.h"

/* Gives the line at a frame's position (see struct python_code), or 0 if it has none. */
u32 python_line(u8 minor, const u8 *table, size_t size, u32 first_line, u32 position);

/* Turns characters of 1, 2 or 4 bytes into UTF-8. NULL if there is no memory. */
char *python_text(const u8 *data, size_t size, u8 width, struct arena *arena);

/* `code` starts with a struct python_code. Gives 0, -EBADMSG or -ENOMEM. */
int python_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
			 struct source_lines *lines);
