/*
 * The names of one Java frame, in a form that needs no process. It is a list of calls, innermost
 * first. Each is a struct java_call, a name and a file that both end in NUL, and a table of lines.
 */
#pragma once

#include "runtimes/runtime.h"

struct java_call {
	u16 line, first_line;
	u16 line_count; /* only an interpreted frame has a table, and its position picks the line */
};

/* A line starts at this bytecode index. */
struct java_line {
	u16 index, line;
};

/* Appends a call. `lines` has `call.line_count` items. Gives 0 or -ENOMEM. */
int java_code_add(runtime_code *code, struct java_call call, const char *name, const char *file,
		  const struct java_line *lines);

/* The line of a bytecode index, or 0. The table need not be sorted or aligned. */
u16 java_line_at(const void *lines, size_t count, u32 index);

int java_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
		       struct source_lines *lines);
