/*
 * Follows frames through a stretch of code, forward from each function's entry.
 *
 * Nothing says where functions start, or whether a call returns. So the code is taken in pieces:
 * all that can be reached from one place without passing a call. A piece is tried with the frame
 * that it probably has, and is given up if it then does something that no function could do, such
 * as returning with a part of its frame left.
 */
#pragma once

#include "base/vec.h"
#include "unwind/arm64/frame.h"
#include "unwind/builder.h"

struct flow_place {
	u32 index;
	struct frame frame;
};

/* Starts as all zeroes, and may be used for one stretch after another. */
struct flow {
	const struct table_builder *builder;
	const u8 *code;
	u32 start, count;	     /* its file offset, and the number of its instructions */
	VEC(u8) marks;		     /* for each instruction */
	VEC(struct frame) frames;    /* for each that has been reached */
	VEC(u32) pending;	     /* of the piece at hand */
	VEC(struct flow_place) undo; /* what that piece has overwritten */
	VEC(u32) calls;		     /* whose next instruction has yet to be tried */
	u64 steps_left;
	int status;
};

/* Borrows the code. `builder` has the rules for the code around it. */
void a64_flow_begin(struct flow *flow, const struct table_builder *builder, const u8 *code,
		    struct span span);
/* For a stretch that is one function, and for a stretch of any number of them. */
void a64_flow_solve_function(struct flow *flow);
void a64_flow_solve_all(struct flow *flow);
/* The frame before the instruction with this index, or NULL if that is unknown. */
const struct frame *a64_flow_frame(const struct flow *flow, u32 index);
void a64_flow_free(struct flow *flow);
