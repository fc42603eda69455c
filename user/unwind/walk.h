/* Walking a copied stack in user space, by the step function that BPF uses. */
#pragma once

#include "unwind/table.h"

struct unwind_region {
	u64 start, end, offset;
	const struct unwind_table *table; /* may be NULL */
};

struct unwind_input {
	struct unwind_state state;
	const u8 *stack; /* a copy of the memory from `stack_address` up */
	u64 stack_address;
	size_t stack_size;
	/* Finds the executable mapping that holds `address`. */
	bool (*find_region)(void *context, u64 address, struct unwind_region *region);
	void *context;
	u32 frames_walked; /* on the way to `state`, if that is not the leaf's */
};

/*
 * Adds to the frames already walked, up to MAX_USER_FRAMES. A frame in no region is left out,
 * unless it is the leaf.
 */
enum stack_end unwind_walk(const struct unwind_input *input, u64 *frames, u32 *depth);

/* Fills `state` from registers in perf's x86-64 numbering. False if ip or sp is missing. */
bool unwind_state_from_perf(struct unwind_state *state, u64 mask, const u64 *registers);
