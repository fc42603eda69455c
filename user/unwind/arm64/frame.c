#include "unwind/arm64/frame.h"

#include "unwind/arm64/slots.h"

#define MAX_DEPTH (1 << 28)
#define SCRATCH_MASK ((1U << DWARF_X19) - 1)

static s32 depth_of(const struct frame *frame, u32 number)
{
	if (number == DWARF_SP)
		return frame->sp;
	if (number == DWARF_FP)
		return frame->fp;
	return number == frame->copy_register ? frame->copy : DEPTH_UNKNOWN;
}

/* The depth of the address that is `offset` bytes above a register's value. */
static s32 depth_at(const struct frame *frame, u32 number, s64 offset)
{
	s32 depth = depth_of(frame, number);

	if (depth == DEPTH_UNKNOWN || depth - offset > MAX_DEPTH || depth - offset < -MAX_DEPTH)
		return DEPTH_UNKNOWN;
	return (s32)(depth - offset);
}

static void forget(struct frame *frame, u64 registers)
{
	if (registers >> DWARF_SP & 1)
		frame->sp = DEPTH_UNKNOWN;
	if (registers >> DWARF_FP & 1) {
		frame->fp = DEPTH_UNKNOWN;
		frame->keeps_fp = false;
	}
	if (registers >> DWARF_LR & 1)
		frame->link_is_stale = false;
	if (registers >> frame->copy_register & 1)
		frame->copy_register = NO_REGISTER;
	if (registers >> frame->constant_register & 1)
		frame->constant_register = NO_REGISTER;
	if (registers >> frame->ra_register & 1)
		frame->ra_register = NO_REGISTER;
}

static void set_depth(struct frame *frame, u32 number, s32 depth)
{
	/* A copy that is the only way to the CFA is kept. So is one that outlasts calls. */
	bool is_taken = frame->copy_register != NO_REGISTER && frame->copy_register != number &&
			((frame->sp == DEPTH_UNKNOWN && frame->fp == DEPTH_UNKNOWN) ||
			 (frame->copy_register >= DWARF_X19 && number < DWARF_X19));

	forget(frame, 1U << number);
	if (number == DWARF_SP) {
		frame->sp = depth;
	} else if (number == DWARF_FP) {
		frame->fp = depth;
	} else if (depth != DEPTH_UNKNOWN && !is_taken) {
		frame->copy_register = (u8)number;
		frame->copy = depth;
	}
}

static void store(struct frame *frame, u32 number, s32 depth)
{
	if (depth <= 0 || number == NO_REGISTER)
		return;
	if (number == frame->ra_register && !frame->ra_slot)
		frame->ra_slot = depth;
	else if (number == DWARF_FP && frame->keeps_fp && !frame->fp_slot)
		frame->fp_slot = depth;
}

/* `depth` may be unknown, as after an alloca. A load of x30 is then taken to be the epilogue's. */
static void load(struct frame *frame, u32 number, s32 depth, bool from_stack)
{
	bool is_guess = depth == DEPTH_UNKNOWN && from_stack;

	if (number == NO_REGISTER)
		return;
	if (frame->ra_slot && (depth == frame->ra_slot || (is_guess && number == DWARF_LR)) &&
	    frame->ra_register != DWARF_LR)
		frame->ra_register = (u8)number;
	if (number == DWARF_FP && frame->fp_slot && (depth == frame->fp_slot || is_guess))
		frame->keeps_fp = true;
}

static bool transfer(struct frame *frame, const struct a64_instruction *instruction)
{
	s32 first = depth_at(frame, instruction->base, instruction->value);
	s32 second = depth_at(frame, instruction->base, instruction->value + 8);
	bool from_sp = instruction->base == DWARF_SP;

	if (instruction->operation == A64_LOAD) {
		forget(frame, instruction->written);
		load(frame, instruction->first, first, from_sp);
		load(frame, instruction->second, second, from_sp);
		return true;
	}
	/* Only a prologue stores a frame record, pushes x30, or stores it without having set it. */
	if (from_sp && frame->ra_register != DWARF_LR &&
	    (instruction->first == DWARF_LR || instruction->second == DWARF_LR) &&
	    (instruction->first == DWARF_FP || instruction->update || frame->link_is_stale))
		return false;
	store(frame, instruction->first, first);
	store(frame, instruction->second, second);
	return true;
}

static void add(struct frame *frame, const struct a64_instruction *instruction)
{
	bool copies_ra = !instruction->value && instruction->base == frame->ra_register;

	set_depth(frame, instruction->first,
		  depth_at(frame, instruction->base, instruction->value));
	/* With a slot to fall back on, x30 is the better place to know of. */
	if (copies_ra && (!frame->ra_slot || instruction->first == DWARF_LR))
		frame->ra_register = instruction->first;
}

static void add_register(struct frame *frame, const struct a64_instruction *instruction)
{
	s32 depth = DEPTH_UNKNOWN;

	if (instruction->second == frame->constant_register)
		depth = depth_at(frame, instruction->base, frame->constant * instruction->value);
	set_depth(frame, instruction->first, depth);
}

static void set_constant(struct frame *frame, const struct a64_instruction *instruction)
{
	bool is_known = instruction->operation == A64_CONSTANT ||
			instruction->first == frame->constant_register;
	s64 value = a64_constant(instruction, frame->constant);

	forget(frame, instruction->written);
	if (is_known && value == (s32)value) {
		frame->constant_register = instruction->first;
		frame->constant = (s32)value;
	}
}

static bool call(struct frame *frame)
{
	u8 kept =
		frame->ra_slot || frame->ra_register == DWARF_LR ? NO_REGISTER : frame->ra_register;

	forget(frame, SCRATCH_MASK | 1U << DWARF_LR);
	frame->ra_register = kept;
	frame->link_is_stale = true;
	return frame->ra_slot || kept != NO_REGISTER;
}

/* What lies below the stack pointer has been popped. */
static void drop_popped(struct frame *frame)
{
	if (frame->sp == DEPTH_UNKNOWN)
		return;
	if (frame->ra_slot > frame->sp && frame->ra_register != NO_REGISTER)
		frame->ra_slot = 0;
	if (frame->fp_slot > frame->sp && frame->keeps_fp)
		frame->fp_slot = 0;
}

bool a64_frame_apply(struct frame *frame, const struct a64_instruction *instruction)
{
	switch (instruction->operation) {
	case A64_LANDING:
		return instruction->value != 1 || frame_is_empty(frame);
	case A64_SIGN:
		return frame->ra_register == DWARF_LR;
	case A64_RETURN:
		/* Code that switches stacks, as longjmp does, returns to wherever it likes. */
		return frame->sp == DEPTH_UNKNOWN ||
		       (!frame->sp && (frame->ra_register == instruction->base || !frame->ra_slot));
	case A64_CALL:
	case A64_CALL_REGISTER:
		return call(frame);
	case A64_ADD:
		add(frame, instruction);
		break;
	case A64_ADD_REGISTER:
		add_register(frame, instruction);
		break;
	case A64_CONSTANT:
	case A64_INSERT:
		set_constant(frame, instruction);
		break;
	case A64_STORE:
	case A64_LOAD:
		if (!transfer(frame, instruction))
			return false;
		break;
	default:
		forget(frame, instruction->written);
	}
	if (instruction->update)
		set_depth(frame, instruction->base,
			  depth_at(frame, instruction->base, instruction->update));
	if (a64_writes(instruction, DWARF_SP) || instruction->update > 0)
		drop_popped(frame);
	return frame->sp >= 0 || frame->sp == DEPTH_UNKNOWN;
}

bool a64_frame_meet(struct frame *frame, const struct frame *other)
{
	bool same_fp = frame->fp == other->fp && frame->fp != DEPTH_UNKNOWN;
	bool same_copy = frame->copy_register == other->copy_register &&
			 frame->copy_register != NO_REGISTER && frame->copy == other->copy;
	bool same_register = frame->ra_register == other->ra_register;

	if (frame->sp != other->sp) {
		/* A loop may move the stack pointer, if another register keeps hold of the frame.
		 */
		if (!same_fp && !same_copy)
			return false;
		frame->sp = DEPTH_UNKNOWN;
	}
	if (frame->ra_slot != other->ra_slot) {
		if (!same_register || frame->ra_register == NO_REGISTER)
			return false;
		frame->ra_slot = 0;
	}
	if (!same_register)
		frame->ra_register = NO_REGISTER;
	if (!same_fp)
		frame->fp = DEPTH_UNKNOWN;
	if (!same_copy)
		frame->copy_register = NO_REGISTER;
	if (frame->constant_register != other->constant_register ||
	    frame->constant != other->constant)
		frame->constant_register = NO_REGISTER;
	if (frame->fp_slot != other->fp_slot)
		frame->fp_slot = 0;
	frame->keeps_fp &= other->keeps_fp;
	frame->link_is_stale &= other->link_is_stale;
	return true;
}

struct unwind_rule a64_frame_rule(const struct frame *frame)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET, .rare_slots = LINK_SIGNED };
	struct slots slots = { .ra = -frame->ra_slot, .base = SAVED_UNKNOWN };
	bool slot_is_popped = frame->sp != DEPTH_UNKNOWN && frame->ra_slot > frame->sp;

	if (frame_is_empty(frame) && frame->keeps_fp)
		return ENTRY_RULE;
	rule.cfa_register = frame->sp != DEPTH_UNKNOWN	 ? DWARF_SP
			    : frame->fp != DEPTH_UNKNOWN ? DWARF_FP
							 : frame->copy_register;
	if (rule.cfa_register == NO_REGISTER)
		return STOP_RULE;
	rule.cfa_offset = depth_of(frame, rule.cfa_register);
	if (!frame->ra_slot || slot_is_popped) {
		if (frame->ra_register == NO_REGISTER)
			return STOP_RULE;
		rule.other_register = frame->ra_register;
		rule.flags = RULE_RA_IN_OTHER;
		if (frame->ra_register < DWARF_X19)
			rule.flags |= RULE_CALLEES_KEEP;
	}
	slots.fp = frame->keeps_fp  ? SAVED_UNCHANGED
		   : frame->fp_slot ? -frame->fp_slot
				    : SAVED_UNKNOWN;
	return rule_set_slots(&rule, slots) ? rule : STOP_RULE;
}
