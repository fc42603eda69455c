/* What is known about a function's frame before one of its instructions. */
#pragma once

#include "unwind/arm64/decode.h"
#include "unwind/rows.h"

#define DEPTH_UNKNOWN INT32_MIN

/* A depth is a number of bytes below the CFA. */
struct frame {
	s32 sp, fp;	      /* the depths that these registers point to */
	s32 copy, constant;   /* the same for copy_register; the value of constant_register */
	s32 ra_slot, fp_slot; /* where the return address and the caller's x29 are saved, or 0 */
	u8 copy_register, constant_register;
	u8 ra_register;	    /* one that has the return address */
	bool keeps_fp;	    /* x29 still has the caller's value */
	bool link_is_stale; /* x30 has only what a call has left in it */
	u8 padding[3];	    /* frames are compared as bytes */
};

#define ENTRY_FRAME                                                                                \
	((struct frame){ .fp = DEPTH_UNKNOWN,                                                      \
			 .copy_register = NO_REGISTER,                                             \
			 .constant_register = NO_REGISTER,                                         \
			 .ra_register = DWARF_LR,                                                  \
			 .keeps_fp = true })

/* Moves past an instruction. False if no function could run it with this frame. */
bool a64_frame_apply(struct frame *frame, const struct a64_instruction *instruction);

/* Keeps what `frame` has in common with `other`. False if they contradict each other. */
bool a64_frame_meet(struct frame *frame, const struct frame *other);

/* Whether all is as it was at the function's entry, as a tail call needs it. */
static inline bool frame_is_empty(const struct frame *frame)
{
	return !frame->sp && frame->ra_register == DWARF_LR;
}

struct unwind_rule a64_frame_rule(const struct frame *frame);
