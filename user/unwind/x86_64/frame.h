/*
 * What is known of a function's frame before an instruction, and how instructions change that.
 *
 * Addresses are counted from the CFA for as long as possible. Once a function has realigned its
 * stack, the distance to the CFA is unknown, so addresses in that part of the frame are counted
 * from an arbitrary point within it, the anchor.
 */
#pragma once

#include "unwind/x86_64/restore.h"

#define CALLEE_SAVED (X86_BIT(DWARF_BP) | X86_BIT(DWARF_BX) | RARE_MASK)

enum place_origin {
	PLACE_UNKNOWN,
	PLACE_FROM_CFA,
	PLACE_FROM_ANCHOR,
	PLACE_OWN_REGISTER, /* for a caller's register that has not been saved or changed */
};

struct place {
	u32 origin : 2;
	s32 offset : 30;
};

/* The registers that a function must keep for its caller: rbp, rbx, and r12 to r15. */
enum {
	KEPT_BP,
	KEPT_BX,
	KEPT_R12,
	KEPT_COUNT = KEPT_R12 + RARE_REGISTERS
};

/* Equal frames have equal bytes. */
struct frame {
	struct place registers[DWARF_REGISTERS]; /* where each one points */
	struct place kept[KEPT_COUNT];		 /* where the caller's values are */
	/* Where the word at the anchor points, if the stack pointer has been saved there. */
	struct place slot;
	u16 known;     /* a bit for each of `registers` that is not PLACE_UNKNOWN */
	u16 untouched; /* and for each register of `kept` that is PLACE_OWN_REGISTER */
};

struct frame frame_at_entry(void);

/* The CFA minus rsp, or DEPTH_UNKNOWN. */
static inline s32 frame_depth(const struct frame *frame)
{
	struct place sp = frame->registers[DWARF_SP];

	return sp.origin == PLACE_FROM_CFA ? -sp.offset : DEPTH_UNKNOWN;
}

/* Whether rbp is set up as by "push %rbp; mov %rsp, %rbp" at the entry. */
bool frame_has_pointer(const struct frame *frame);

/* How much the instruction adds to the depth. False if that is no constant. */
bool frame_growth(const struct x86_instruction *instruction, s64 *growth);

/* A quick test: if this is false, frame_apply() would learn nothing. */
static inline bool frame_may_change(const struct frame *frame,
				    const struct x86_instruction *instruction)
{
	u32 pointers = frame->known | X86_BIT(DWARF_SP);

	if ((pointers | frame->untouched) & instruction->writes)
		return true;
	switch (instruction->operation) {
	case X86_PUSH:
	case X86_POP:
		return true;
	case X86_STORE:
	case X86_MODIFY:
		return (pointers | frame->untouched) & X86_BIT(instruction->reg) ||
		       frame->slot.origin != PLACE_UNKNOWN;
	case X86_LOAD:
		return pointers & X86_BIT(instruction->base) &&
		       (CALLEE_SAVED & instruction->writes || frame->slot.origin != PLACE_UNKNOWN);
	case X86_ADDRESS:
		return pointers & X86_BIT(instruction->base);
	default:
		return false;
	}
}

/* Moves `frame` past an instruction. `next` is how the function returns from there. */
void frame_apply(struct frame *frame, const struct x86_instruction *instruction,
		 struct restore next);

/* Whether the CFA that `restore` gives is this frame's. */
enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_AGREES,
	VERDICT_DISAGREES
};
enum verdict frame_check(const struct frame *frame, struct restore restore);

/* Forgets what led to VERDICT_DISAGREES. */
void frame_doubt(struct frame *frame, struct restore restore);

/*
 * Forgets the registers that a call or another path may have changed. That leaves rsp, rbp and the
 * one that `restore` uses: the function could not return if that were lost.
 */
void frame_narrow(struct frame *frame, struct restore restore);

/* A quick test: if this is true, frame_narrow() would change nothing. */
static inline bool frame_is_narrow(const struct frame *frame)
{
	return !(frame->known & ~(X86_BIT(DWARF_SP) | X86_BIT(DWARF_BP))) &&
	       frame->slot.origin == PLACE_UNKNOWN;
}

/* Keeps what two paths agree on. */
void frame_merge(struct frame *frame, const struct frame *other);

/* RULE_STOP if the CFA is unknown. `restore` says which copy of rsp is the real one. */
struct unwind_rule frame_rule(const struct frame *frame, struct restore restore);
