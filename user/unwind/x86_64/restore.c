#include "unwind/x86_64/restore.h"

#define UNKNOWN ((struct restore){ 0 })

static struct restore rebase(struct restore restore, u8 reg, s64 offset)
{
	bool is_depth = restore.kind == RESTORE_REGISTER && reg == DWARF_SP;

	if (reg >= DWARF_REGISTERS || offset >= DEPTH_LIMIT ||
	    offset < (is_depth ? DEPTH_AT_ENTRY : -DEPTH_LIMIT))
		return UNKNOWN;
	restore.reg = reg;
	restore.offset = (s32)offset;
	return restore;
}

struct restore restore_at_depth(s64 depth)
{
	return rebase((struct restore){ .kind = RESTORE_REGISTER }, DWARF_SP, depth);
}

/* Before its register was reg = base + value. */
static struct restore before_move(struct restore after, u8 base, s64 value)
{
	return rebase(after, base, after.offset + value);
}

/* Before its register was loaded from [base + value]. A rule can load only once. */
static struct restore before_load(struct restore after, u8 base, s64 value)
{
	if (after.kind == RESTORE_MEMORY || after.offset != (s16)after.offset)
		return UNKNOWN;
	after.kind = RESTORE_MEMORY;
	after.addend = (s16)after.offset;
	return rebase(after, base, value);
}

static bool reads_slot(struct restore restore, u8 base, s32 value)
{
	return restore.kind == RESTORE_MEMORY && restore.reg == base && restore.offset == value;
}

/* Before `reg` was stored in its slot. */
static struct restore before_store(struct restore after, u8 reg)
{
	s16 addend = after.addend;

	after.kind = RESTORE_REGISTER;
	after.addend = 0;
	return rebase(after, reg, addend);
}

/* `top` is the register that points to the word which is popped into `reg`. */
static struct restore before_pop(struct restore after, u8 reg, u8 top)
{
	if (after.reg == reg)
		return before_load(after, top, 0);
	return after.reg == DWARF_SP ? before_move(after, top, 8) : after;
}

struct restore restore_before(struct restore after, const struct x86_instruction *instruction)
{
	u8 reg = instruction->reg, base = instruction->base;

	if (after.kind == RESTORE_UNKNOWN)
		return after;
	switch (instruction->operation) {
	case X86_PUSH:
		if (reads_slot(after, DWARF_SP, 0))
			return before_store(after, reg);
		return after.reg == DWARF_SP ? before_move(after, DWARF_SP, -8) : after;
	case X86_POP:
		return before_pop(after, reg, DWARF_SP);
	case X86_ENTER:
		if (after.reg == DWARF_SP)
			return before_move(after, DWARF_SP, -8 - (s64)instruction->value);
		return after.reg == DWARF_BP ? before_move(after, DWARF_SP, -8) : after;
	case X86_LEAVE:
		return before_pop(after, DWARF_BP, DWARF_BP);
	case X86_STORE:
		return reads_slot(after, base, instruction->value) ? before_store(after, reg)
								   : after;
	case X86_MODIFY:
		if (reads_slot(after, base, instruction->value))
			return UNKNOWN;
		break;
	default:
		break;
	}
	if (!x86_writes(instruction, after.reg))
		return after;
	switch (instruction->operation) {
	case X86_ADDRESS:
		return before_move(after, base, instruction->value);
	case X86_LOAD:
		return before_load(after, base, instruction->value);
	case X86_EXCHANGE:
		return before_move(after, after.reg == reg ? base : reg, 0);
	default:
		return UNKNOWN;
	}
}
