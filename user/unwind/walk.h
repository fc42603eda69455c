/* Walking a copied stack in user space, by the same step function that BPF uses. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/memory.h"
#include "unwind/rows.h"

/* An executable mapping. */
struct unwind_region {
	u64 start, end, offset;
	const struct unwind_table *table;	 /* NULL means frame pointers */
	const struct generated_rules *generated; /* if set, these are tried before frame pointers */
};

struct unwind_input {
	const struct unwind_cpu *cpu;
	struct unwind_state state;
	struct unwind_memory memory;
	/* Finds the executable mapping that holds `address`. */
	bool (*find_region)(void *context, u64 address, struct unwind_region *region);
	/* Whether the runtime's own binary is at `address`. Only for regions with generated rules.
	 */
	bool (*is_runtime_code)(void *context, u64 address);
	void *context;
	/* May be NULL. Gets the low half of each frame's stack pointer, and of one more. */
	u32 *bottoms;
	const struct unwind_bridge *bridges; /* innermost first; each stands for one frame */
	u32 bridge_count;
	u64 stack_top;	   /* of a runtime's fiber, or 0 */
	u32 frames_walked; /* on the way to `state`, if that is not the leaf's */
};

/*
 * Adds to the frames already walked, up to MAX_USER_FRAMES. A frame in no region is left out,
 * unless it is the leaf.
 */
enum stack_end unwind_walk(const struct unwind_input *input, u64 *frames, u32 *depth);

/* After a walk with `bottoms`: the frames up to the one that stands for a bridge, or 0 if none
 * does. */
u32 unwind_depth_to_bridge(const struct unwind_input *input, u32 depth);

/* Fills `state` from the registers of a perf sample. False if the pc or the sp is missing. */
bool unwind_state_from_perf(struct unwind_state *state, const struct unwind_cpu *cpu, u64 mask,
			    const u64 *registers);
