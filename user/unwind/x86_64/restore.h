/*
 * Where a function will get its caller's stack pointer from. This is worked out backward: at a
 * return the CFA is rsp + 8, and each instruction before that is undone in turn. In a function that
 * realigns its stack, this leads to the register or the slot in which it has saved rsp.
 */
#pragma once

#include "unwind/x86_64/decode.h"

/* A depth is the CFA minus rsp. At a function's entry only the return address is on the stack. */
#define DEPTH_UNKNOWN 0
#define DEPTH_AT_ENTRY 8
#define DEPTH_LIMIT (1 << 29)

enum restore_kind {
	RESTORE_UNKNOWN,
	RESTORE_REGISTER, /* the CFA is reg + offset */
	RESTORE_MEMORY,	  /* the CFA is [reg + offset] + addend */
};

struct restore {
	s32 offset;
	s16 addend;
	u8 reg;
	u8 kind : 2;
	u8 spans_call : 1;   /* it holds only if a call on the way to the return comes back */
	u8 ends_in_jump : 1; /* that way ends in a tail call, which may never come back */
	u8 is_ambiguous : 1; /* another way needs another offset, so the data decide which is right
			      */
};

/* Unknown if no frame can have this depth. */
struct restore restore_at_depth(s64 depth);

static inline struct restore restore_at_tail_call(s64 depth)
{
	struct restore restore = restore_at_depth(depth);

	restore.ends_in_jump = true;
	return restore;
}

/* What holds before the instruction, given what holds after it. */
struct restore restore_before(struct restore after, const struct x86_instruction *instruction);

/* The depth that the stack must have, or DEPTH_UNKNOWN if the CFA does not come from rsp. */
static inline s32 restore_depth(struct restore restore)
{
	return restore.kind == RESTORE_REGISTER && restore.reg == DWARF_SP ? restore.offset
									   : DEPTH_UNKNOWN;
}

/* Whether the CFA comes from a copy of the stack pointer. */
static inline bool restore_is_from_copy(struct restore restore)
{
	return restore.kind != RESTORE_UNKNOWN && restore_depth(restore) == DEPTH_UNKNOWN;
}
