/* What is known of a function's frame before an instruction, and how instructions change that. */
#pragma once

#include "unwind/x86.h"

#define DEPTH_UNKNOWN 0
#define DEPTH_AT_ENTRY 8

struct frame {
	s32 sp_depth, bp_depth;	  /* the CFA minus that register, or DEPTH_UNKNOWN */
	s16 bp_offset, bx_offset; /* as in a rule */
};

#define ENTRY_FRAME ((struct frame){ .sp_depth = DEPTH_AT_ENTRY })

/* The depth, if a frame can have it; otherwise DEPTH_UNKNOWN. */
static inline s32 frame_depth(s64 depth)
{
	return depth >= DEPTH_AT_ENTRY && depth < 1 << 30 ? (s32)depth : DEPTH_UNKNOWN;
}

/* How much the instruction adds to sp_depth. False if that is no constant. */
bool frame_growth(const struct x86_instruction *instruction, s64 *growth);

struct frame frame_after(struct frame frame, const struct x86_instruction *instruction);

/* Keeps what two paths agree on. Says whether that changed `frame`. */
bool frame_merge(struct frame *frame, const struct frame *other);

static inline bool frame_has_pointer(const struct frame *frame)
{
	return frame->bp_depth == 16 && frame->bp_offset == -16;
}

/* RULE_STOP if the CFA is unknown. */
struct unwind_rule frame_rule(const struct frame *frame);
