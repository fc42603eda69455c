#include "unwind/x86_64/frame.h"

#define NOWHERE ((struct place){ PLACE_UNKNOWN, 0 })
#define ANCHOR ((struct place){ PLACE_FROM_ANCHOR, 0 })
#define OWN_REGISTER ((struct place){ PLACE_OWN_REGISTER, 0 })

static const u8 KEPT_REGISTERS[KEPT_COUNT] = { DWARF_BP,      DWARF_BX,	     DWARF_R12,
					       DWARF_R12 + 1, DWARF_R12 + 2, DWARF_R12 + 3 };

static struct place from_cfa(s32 offset)
{
	return (struct place){ PLACE_FROM_CFA, offset };
}

static bool same_place(struct place a, struct place b)
{
	return a.origin == b.origin && a.offset == b.offset;
}

static struct place shifted(struct place place, s64 distance)
{
	s64 offset = place.offset + distance;

	if (place.origin == PLACE_UNKNOWN || offset <= -DEPTH_LIMIT || offset >= DEPTH_LIMIT)
		return NOWHERE;
	return (struct place){ place.origin, (s32)offset };
}

static struct place address_of(const struct frame *frame, u8 base, s64 value)
{
	return base < DWARF_REGISTERS ? shifted(frame->registers[base], value) : NOWHERE;
}

static struct place word_at(const struct frame *frame, struct place address)
{
	return same_place(address, ANCHOR) ? frame->slot : NOWHERE;
}

static bool is_below_return_address(struct place place)
{
	return place.origin != PLACE_FROM_CFA || place.offset <= -DEPTH_AT_ENTRY;
}

static void point(struct frame *frame, u8 reg, struct place place)
{
	if ((reg == DWARF_SP || reg == DWARF_BP) && !is_below_return_address(place))
		place = NOWHERE;
	frame->registers[reg] = place;
	frame->known &= ~(1U << reg);
	frame->known |= (u32)(place.origin != PLACE_UNKNOWN) << reg;
}

static void keep_all(struct frame *frame)
{
	for (u32 i = 0; i < KEPT_COUNT; i++)
		frame->kept[i] = OWN_REGISTER;
}

static void note_untouched(struct frame *frame)
{
	frame->untouched = 0;
	for (u32 i = 0; i < KEPT_COUNT; i++)
		if (frame->kept[i].origin == PLACE_OWN_REGISTER)
			frame->untouched |= X86_BIT(KEPT_REGISTERS[i]);
}

struct frame frame_at_entry(void)
{
	struct frame frame = { 0 };

	point(&frame, DWARF_SP, from_cfa(-DEPTH_AT_ENTRY));
	keep_all(&frame);
	note_untouched(&frame);
	return frame;
}

bool frame_has_pointer(const struct frame *frame)
{
	return same_place(frame->registers[DWARF_BP], from_cfa(-16)) &&
	       same_place(frame->kept[KEPT_BP], from_cfa(-16));
}

bool frame_growth(const struct x86_instruction *instruction, s64 *growth)
{
	bool writes_sp = x86_writes(instruction, DWARF_SP);

	*growth = instruction->operation == X86_PUSH  ? 8
		  : instruction->operation == X86_POP ? -8
						      : 0;
	if (writes_sp && instruction->operation == X86_ADDRESS && instruction->base == DWARF_SP) {
		*growth = -(s64)instruction->value;
		return true;
	}
	return !writes_sp;
}

static void move_one(struct place *place, const s32 *distance)
{
	if (place->origin == PLACE_FROM_ANCHOR)
		*place = distance ? shifted(*place, -*distance) : NOWHERE;
}

/* Moves the anchor up by `distance`, or with NULL forgets all that is counted from it. */
static void move_anchor(struct frame *frame, const s32 *distance)
{
	for (u32 reg = 0; reg < DWARF_REGISTERS; reg++) {
		move_one(&frame->registers[reg], distance);
		point(frame, reg, frame->registers[reg]);
	}
	for (u32 i = 0; i < KEPT_COUNT; i++)
		move_one(&frame->kept[i], distance);
	frame->slot = NOWHERE;
}

/* Puts the anchor where a register of unknown value points, unless the slot depends on it. */
static void anchor_at(struct frame *frame, u8 reg)
{
	if (frame->known & X86_BIT(reg) || frame->slot.origin != PLACE_UNKNOWN)
		return;
	move_anchor(frame, NULL);
	point(frame, reg, ANCHOR);
}

/*
 * Only the slot that the function will restore rsp from is followed. The anchor moves to that
 * slot, so that all paths through the function count from the same point.
 */
static void store(struct frame *frame, u8 reg, struct place value, struct place address,
		  struct restore next)
{
	s32 distance = address.offset;

	for (u32 i = 0; i < KEPT_COUNT; i++)
		if (reg == KEPT_REGISTERS[i] && frame->kept[i].origin == PLACE_OWN_REGISTER &&
		    address.origin != PLACE_UNKNOWN && is_below_return_address(shifted(address, 8)))
			frame->kept[i] = address;
	if (same_place(address, ANCHOR))
		frame->slot = NOWHERE;
	if (next.kind == RESTORE_MEMORY && value.origin == PLACE_FROM_CFA &&
	    address.origin == PLACE_FROM_ANCHOR &&
	    same_place(address, address_of(frame, next.reg, next.offset))) {
		move_anchor(frame, &distance);
		frame->slot = value;
	}
}

/* `source` is the address that the value is loaded from, if it is loaded. */
static void assign(struct frame *frame, u8 reg, struct place value, struct place source)
{
	if (reg >= DWARF_REGISTERS)
		return;
	point(frame, reg, value);
	for (u32 i = 0; i < KEPT_COUNT; i++) {
		struct place *kept = &frame->kept[i];

		if (reg == KEPT_REGISTERS[i] && kept->origin == PLACE_OWN_REGISTER)
			*kept = NOWHERE;
		else if (reg == KEPT_REGISTERS[i] && kept->origin && same_place(*kept, source))
			*kept = OWN_REGISTER;
	}
}

static void push(struct frame *frame, u8 reg, struct restore next)
{
	struct place value = address_of(frame, reg, 0);

	point(frame, DWARF_SP, address_of(frame, DWARF_SP, -8));
	store(frame, reg, value, frame->registers[DWARF_SP], next);
}

static void pop(struct frame *frame, u8 reg)
{
	struct place top = frame->registers[DWARF_SP];

	point(frame, DWARF_SP, shifted(top, 8));
	assign(frame, reg, word_at(frame, top), top);
	/* With only the return address left, the function has put back what it must. */
	if (frame_depth(frame) == DEPTH_AT_ENTRY) {
		keep_all(frame);
		point(frame, DWARF_BP, NOWHERE);
	}
}

static void exchange(struct frame *frame, u8 one, u8 other)
{
	struct place first = frame->registers[one];

	assign(frame, one, frame->registers[other], NOWHERE);
	assign(frame, other, first, NOWHERE);
}

/*
 * After rsp has got a value that is not followed, the way to the return may still tell the depth.
 * That happens when a frame's size is in a register, as after a call to a stack probe, and when a
 * function switches to another stack and returns there. A call on the new stack may never return.
 */
static void take_depth(struct frame *frame, const struct x86_instruction *instruction,
		       struct restore next)
{
	u8 operation = instruction->operation;
	bool switches = operation == X86_ADDRESS || operation == X86_LOAD;

	if (restore_depth(next) != DEPTH_UNKNOWN && !next.is_ambiguous &&
	    frame_depth(frame) == DEPTH_UNKNOWN && !frame_has_pointer(frame) &&
	    (operation == X86_ADJUST ||
	     (switches && !next.spans_call && instruction->base != DWARF_SP)))
		point(frame, DWARF_SP, from_cfa(-restore_depth(next)));
}

void frame_apply(struct frame *frame, const struct x86_instruction *instruction,
		 struct restore next)
{
	u8 operation = instruction->operation, reg = instruction->reg, base = instruction->base;
	struct place operand;

	if (operation == X86_PUSH || base == DWARF_SP)
		anchor_at(frame, DWARF_SP);
	else if (operation == X86_STORE && next.kind == RESTORE_MEMORY && next.reg == base &&
		 next.offset == instruction->value)
		anchor_at(frame, base);
	operand = address_of(frame, base, instruction->value);
	switch (operation) {
	case X86_PUSH:
		push(frame, reg, next);
		break;
	case X86_POP:
		pop(frame, reg);
		break;
	case X86_ENTER:
		push(frame, DWARF_BP, next);
		assign(frame, DWARF_BP, frame->registers[DWARF_SP], NOWHERE);
		point(frame, DWARF_SP, address_of(frame, DWARF_SP, -(s64)instruction->value));
		break;
	case X86_LEAVE:
		point(frame, DWARF_SP, frame->registers[DWARF_BP]);
		pop(frame, DWARF_BP);
		break;
	case X86_STORE:
		store(frame, reg, frame->registers[reg], operand, next);
		break;
	case X86_LOAD:
		assign(frame, reg, word_at(frame, operand), operand);
		break;
	case X86_ADDRESS:
		assign(frame, reg, operand, NOWHERE);
		break;
	case X86_EXCHANGE:
		exchange(frame, reg, base);
		break;
	default:
		if (operation == X86_MODIFY && same_place(operand, ANCHOR))
			frame->slot = NOWHERE;
		for (u32 rest = instruction->writes; rest; rest &= rest - 1)
			assign(frame, (u8)__builtin_ctz(rest), NOWHERE, NOWHERE);
	}
	if (x86_writes(instruction, DWARF_SP))
		take_depth(frame, instruction, next);
	note_untouched(frame);
}

enum verdict frame_check(const struct frame *frame, struct restore restore)
{
	struct place cfa = address_of(frame, restore.reg, restore.offset);

	if (restore.kind == RESTORE_MEMORY)
		cfa = shifted(word_at(frame, cfa), restore.addend);
	if (restore.kind == RESTORE_UNKNOWN || cfa.origin != PLACE_FROM_CFA)
		return VERDICT_UNKNOWN;
	return cfa.offset ? VERDICT_DISAGREES : VERDICT_AGREES;
}

void frame_doubt(struct frame *frame, struct restore restore)
{
	point(frame, DWARF_SP, NOWHERE);
	point(frame, restore.reg, NOWHERE);
}

void frame_narrow(struct frame *frame, struct restore restore)
{
	u32 rest = frame->known & ~(X86_BIT(DWARF_SP) | X86_BIT(DWARF_BP));

	if (restore.kind != RESTORE_UNKNOWN)
		rest &= ~X86_BIT(restore.reg);
	if (restore.kind == RESTORE_REGISTER)
		frame->slot = NOWHERE;
	for (; rest; rest &= rest - 1)
		point(frame, (u8)__builtin_ctz(rest), NOWHERE);
}

void frame_merge(struct frame *frame, const struct frame *other)
{
	for (u32 reg = 0; reg < DWARF_REGISTERS; reg++)
		if (!same_place(frame->registers[reg], other->registers[reg]))
			point(frame, reg, NOWHERE);
	for (u32 i = 0; i < KEPT_COUNT; i++)
		if (!same_place(frame->kept[i], other->kept[i]))
			frame->kept[i] = NOWHERE;
	if (!same_place(frame->slot, other->slot))
		frame->slot = NOWHERE;
	note_untouched(frame);
}

/* A place in the realigned part of the frame is given from a register that points there too. */
static s16 kept_offset(const struct frame *frame, struct place place, struct unwind_rule *rule,
		       enum rule_flag from_other)
{
	u8 other = rule->kind == RULE_DEREF ? rule->cfa_register : DWARF_SP;
	s32 offset = place.offset - frame->registers[other].offset;

	if (place.origin == PLACE_OWN_REGISTER)
		return SAVED_UNCHANGED;
	if (place.origin == PLACE_FROM_CFA && place.offset >= INT16_MIN)
		return (s16)place.offset;
	if (place.origin != PLACE_FROM_ANCHOR || offset != (s16)offset ||
	    frame->registers[other].origin != PLACE_FROM_ANCHOR)
		return SAVED_UNKNOWN;
	rule->flags |= from_other;
	rule->other_register = other;
	return (s16)offset;
}

/* A rule has room only for slots near the top of the frame; see RARE_UNKNOWN. */
static u16 rare_slots(const struct frame *frame, const struct unwind_rule *rule)
{
	struct place top =
		rule->flags & RULE_FP_FROM_OTHER ? shifted(frame->kept[KEPT_BP], 16) : from_cfa(0);
	u32 slots = 0;

	for (u32 i = 0; i < RARE_REGISTERS; i++) {
		struct place place = frame->kept[KEPT_R12 + i];
		s32 depth = top.offset - place.offset;

		if (place.origin == PLACE_OWN_REGISTER)
			slots |= RARE_UNCHANGED << 4 * i;
		else if (place.origin && place.origin == top.origin && depth % 8 == 0 &&
			 depth / 8 > RARE_UNCHANGED && depth / 8 <= RARE_LAST_SLOT)
			slots |= (u32)(depth / 8) << 4 * i;
	}
	return (u16)slots;
}

/* rbp serves in any function. Another register serves while its value is on the way to a slot. */
static u8 other_base(const struct frame *frame, struct restore restore)
{
	if (frame->registers[DWARF_BP].origin == PLACE_FROM_CFA)
		return DWARF_BP;
	for (u8 reg = 0; reg < DWARF_REGISTERS && restore.kind == RESTORE_MEMORY; reg++)
		if (frame->registers[reg].origin == PLACE_FROM_CFA)
			return reg;
	return X86_NO_REGISTER;
}

struct unwind_rule frame_rule(const struct frame *frame, struct restore restore)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET, .cfa_register = DWARF_BP };

	if (frame_has_pointer(frame)) {
		rule.cfa_offset = 16;
	} else if (frame_depth(frame) != DEPTH_UNKNOWN) {
		rule.cfa_register = DWARF_SP;
		rule.cfa_offset = frame_depth(frame);
	} else if (frame_check(frame, restore) == VERDICT_AGREES) {
		rule.kind = restore.kind == RESTORE_MEMORY ? RULE_DEREF : RULE_OFFSET;
		rule.cfa_register = restore.reg;
		rule.cfa_offset = restore.offset;
		rule.cfa_addend = restore.addend;
	} else {
		rule.cfa_register = other_base(frame, restore);
		if (rule.cfa_register == X86_NO_REGISTER)
			return (struct unwind_rule){ .kind = RULE_STOP };
		rule.cfa_offset = -frame->registers[rule.cfa_register].offset;
	}
	rule.fp_offset = kept_offset(frame, frame->kept[KEPT_BP], &rule, RULE_FP_FROM_OTHER);
	rule.base_offset = kept_offset(frame, frame->kept[KEPT_BX], &rule, RULE_BASE_FROM_OTHER);
	rule.rare_slots = rare_slots(frame, &rule);
	return rule;
}
