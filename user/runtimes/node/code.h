/*
 * The description of one function's bytecode or machine code, which outlives the process. A *place*
 * is a line of a function, and may have been inlined at another place. A *row* gives the place of
 * all positions from its own up to that of the next.
 */
#pragma once

#include "runtimes/runtime.h"

#define NODE_NO_CALLER UINT32_MAX

struct node_code_function {
	u32 name, file; /* offsets in the text */
	u32 start_line;
};

/* The first is the outermost function, with no line. */
struct node_place {
	u32 function, line;
	u32 caller; /* an earlier place, or NODE_NO_CALLER */
};

struct node_row {
	u32 position, place;
};

/* Starts as all zeroes. Whatever adds to it sets `failed` if it cannot, and gives 0. */
struct node_draft {
	VEC(struct node_code_function) functions;
	VEC(struct node_place) places;
	VEC(struct node_row) rows;
	VEC(char) text;
	bool failed;
};

/* These give the index. */
u32 node_draft_function(struct node_draft *draft, const char *name, const char *file,
			u32 start_line);
u32 node_draft_place(struct node_draft *draft, struct node_place place);
/* It takes the place of any rows at or after its offset in the code. */
void node_draft_row(struct node_draft *draft, s64 offset, u32 place);
u32 node_draft_place_at(const struct node_draft *draft, s64 offset);

/* Appends it to `code`. Gives 0 or -ENOMEM. */
int node_draft_write(const struct node_draft *draft, runtime_code *code);
void node_draft_free(struct node_draft *draft);

int node_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
		       struct source_lines *lines);
