/* The answer to "what lies at this address?": a function, and the calls inlined into it. */
#pragma once

#include "symbols/symtab.h"

#define MAX_INLINE_DEPTH 64
#define MD5_SIZE 16

/* One function at an address. */
struct source_line {
	const char *system_name;
	const char *name; /* demangled; NULL if that is still to be done */
	const char *file; /* may be NULL */
	u32 line, start_line;
};

/* What lies at an address, innermost first. */
struct source_lines {
	struct source_line items[MAX_INLINE_DEPTH];
	size_t count;
	u32 inset; /* with no lines: how many bytes into its function the address lies, or 0 */
	char buffer[MAX_MANGLED_SIZE]; /* room for one name that is stored nowhere else */
};

static inline void source_lines_set(struct source_lines *lines, const char *name)
{
	lines->items[0] = (struct source_line){ .system_name = name };
	lines->count = 1;
}

/* Adds a caller. At the limit it replaces the last, so that the outermost function is kept. */
static inline void source_lines_add(struct source_lines *lines, struct source_line line)
{
	lines->count += lines->count < MAX_INLINE_DEPTH;
	lines->items[lines->count - 1] = line;
}
