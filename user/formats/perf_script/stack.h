/* Turns the frames that `perf script` prints for one sample into a stack of a profile. */
#pragma once

#include "base/intern.h"
#include "formats/perf_script/fields.h"
#include "profile/profile.h"

/* One line of a call graph. Inlined functions are calls of their own, with equal addresses. */
struct script_call {
	u64 address;
	struct profile_function function;
	u32 line, mapping;
	u32 frame; /* the profile's frame that holds just this call; 0 until it is needed */
	bool inlined;
	bool unmapped; /* perf found neither a symbol nor a binary */
};

/* Set the first two members, and leave the rest as zeroes. */
struct script_stack {
	struct profile *profile;
	bool expect_binaries;

	VEC(struct script_call) calls; /* of the current sample, leaf first */
	struct intern texts;	       /* every distinct frame line, so each is parsed only once */
	VEC(struct script_call) known; /* one for each of those texts */
	VEC(struct profile_line) lines;
	VEC(u32) frames;
};

void script_stack_free(struct script_stack *stack);

/* Adds the next caller. Returns 1, or 0 if the text is not a frame, or -ENOMEM. */
int script_stack_push(struct script_stack *stack, struct span text);
/* Gives the call that was added last its file and line. */
void script_stack_set_source(struct script_stack *stack, const struct script_source *source);

/*
 * Adds the stack to the profile, and starts the next one. `depth` gets the number of addresses that
 * perf printed. Returns 0 or -ENOMEM.
 */
int script_stack_finish(struct script_stack *stack, u32 *id, size_t *depth);
/* Gives the id of a copy of stack `id` with [truncated] as its root. Returns 0 or -ENOMEM. */
int script_stack_mark_cut(struct script_stack *stack, u32 *id);
