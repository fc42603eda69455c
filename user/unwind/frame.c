#include "unwind/frame.h"

#include <string.h>

bool frame_growth(const struct x86_instruction *instruction, s64 *growth)
{
	bool writes_sp = x86_destination(instruction) == DWARF_SP;

	*growth = instruction->operation == X86_PUSH  ? 8
		  : instruction->operation == X86_POP ? -8
						      : 0;
	if (writes_sp && instruction->operation == X86_ADDRESS && instruction->base == DWARF_SP) {
		*growth = -(s64)instruction->value;
		return true;
	}
	return !writes_sp && instruction->operation != X86_LEAVE;
}

/* How far below the CFA `base + value` is. */
static s32 depth_of(const struct frame *frame, u8 base, s64 value)
{
	s32 depth = base == DWARF_SP   ? frame->sp_depth
		    : base == DWARF_BP ? frame->bp_depth
				       : DEPTH_UNKNOWN;

	return depth == DEPTH_UNKNOWN ? DEPTH_UNKNOWN : frame_depth(depth - value);
}

static s16 *saved_offset(struct frame *frame, u8 reg)
{
	return reg == DWARF_BP ? &frame->bp_offset : reg == DWARF_BX ? &frame->bx_offset : NULL;
}

static void store(struct frame *frame, u8 reg, s32 slot)
{
	s16 *offset = saved_offset(frame, reg);

	if (offset && *offset == SAVED_UNCHANGED && slot > DEPTH_AT_ENTRY && slot <= INT16_MAX)
		*offset = (s16)-slot;
}

/* `slot` is where the new value comes from, and `depth` is where it points. */
static void assign(struct frame *frame, u8 reg, s32 slot, s32 depth)
{
	s16 *offset = saved_offset(frame, reg);

	if (reg == DWARF_SP)
		frame->sp_depth = depth;
	if (reg == DWARF_BP)
		frame->bp_depth = depth;
	if (offset && *offset == SAVED_UNCHANGED)
		*offset = SAVED_UNKNOWN;
	else if (offset && *offset == -slot)
		*offset = SAVED_UNCHANGED;
}

static void pop(struct frame *frame, u8 reg)
{
	s32 slot = frame->sp_depth;

	frame->sp_depth = depth_of(frame, DWARF_SP, 8);
	assign(frame, reg, slot, DEPTH_UNKNOWN);
}

struct frame frame_after(struct frame frame, const struct x86_instruction *instruction)
{
	s32 operand = depth_of(&frame, instruction->base, instruction->value);

	switch (instruction->operation) {
	case X86_PUSH:
		frame.sp_depth = depth_of(&frame, DWARF_SP, -8);
		store(&frame, instruction->reg, frame.sp_depth);
		break;
	case X86_POP:
		pop(&frame, instruction->reg);
		break;
	case X86_LEAVE:
		frame.sp_depth = frame.bp_depth;
		pop(&frame, DWARF_BP);
		break;
	case X86_STORE:
		store(&frame, instruction->reg, operand);
		break;
	case X86_LOAD:
		assign(&frame, instruction->reg, operand, DEPTH_UNKNOWN);
		break;
	case X86_ADDRESS:
		assign(&frame, instruction->reg, DEPTH_UNKNOWN, operand);
		break;
	default:
		assign(&frame, instruction->reg, DEPTH_UNKNOWN, DEPTH_UNKNOWN);
	}
	/* With only the return address left, the function has put back what it must. */
	if (frame.sp_depth == DEPTH_AT_ENTRY &&
	    (instruction->operation == X86_POP || instruction->operation == X86_LEAVE))
		return ENTRY_FRAME;
	return frame;
}

bool frame_merge(struct frame *frame, const struct frame *other)
{
	struct frame before = *frame;

	if (frame->sp_depth != other->sp_depth)
		frame->sp_depth = DEPTH_UNKNOWN;
	if (frame->bp_depth != other->bp_depth)
		frame->bp_depth = DEPTH_UNKNOWN;
	if (frame->bp_offset != other->bp_offset)
		frame->bp_offset = SAVED_UNKNOWN;
	if (frame->bx_offset != other->bx_offset)
		frame->bx_offset = SAVED_UNKNOWN;
	return memcmp(&before, frame, sizeof(before)) != 0;
}

struct unwind_rule frame_rule(const struct frame *frame)
{
	bool from_bp = frame_has_pointer(frame) || frame->sp_depth == DEPTH_UNKNOWN;

	if (from_bp && frame->bp_depth == DEPTH_UNKNOWN)
		return (struct unwind_rule){ .kind = RULE_STOP };
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = from_bp ? DWARF_BP : DWARF_SP,
		.cfa_offset = from_bp ? frame->bp_depth : frame->sp_depth,
		.bp_offset = frame->bp_offset,
		.bx_offset = frame->bx_offset,
	};
}
