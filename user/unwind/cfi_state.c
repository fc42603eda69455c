#include "unwind/cfi_state.h"

#include <dwarf.h>

static bool accept(struct cursor *cursor, u8 operation)
{
	if (cursor_done(cursor) || *cursor->at != operation)
		return false;
	cursor->at++;
	return true;
}

static bool accept_register(struct cursor *cursor, u8 *number, s64 *offset)
{
	if (cursor_done(cursor) || *cursor->at < DW_OP_breg0 || *cursor->at > DW_OP_breg31)
		return false;
	*number = cursor_byte(cursor) - DW_OP_breg0;
	*offset = cursor_sleb(cursor);
	return true;
}

static bool accept_constant(struct cursor *cursor, s64 *value)
{
	u8 operation = cursor_byte(cursor);

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
		*value = operation - DW_OP_lit0;
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		u32 size = 1U << (operation - DW_OP_const1u) / 2;

		*value = operation & 1 ? cursor_signed(cursor, size)
				       : (s64)cursor_unsigned(cursor, size);
	} else if (operation == DW_OP_constu || operation == DW_OP_consts) {
		*value = (s64)cursor_leb128(cursor, operation == DW_OP_consts);
	} else {
		return false;
	}
	return true;
}

/* Adds up as many "plus a constant" as follow. */
static s64 accept_addends(struct cursor *cursor, s64 first)
{
	u64 sum = (u64)first;

	for (;;) {
		struct cursor ahead = *cursor;
		s64 value;

		if (accept(cursor, DW_OP_plus_uconst)) {
			sum += cursor_uleb(cursor);
		} else if (accept_constant(&ahead, &value) && accept(&ahead, DW_OP_plus)) {
			sum += (u64)value;
			*cursor = ahead;
		} else {
			return (s64)sum;
		}
	}
}

/* What follows the pc in a PLT's CFA: sp + 8 + ((pc & 15) >= threshold ? 8 : 0) */
static bool accept_plt(struct cursor *cursor, u8 *threshold)
{
	s64 value;

	if (!accept(cursor, DW_OP_and) || !accept_constant(cursor, &value) || value < 0 ||
	    value >= PLT_ENTRY_SIZE)
		return false;
	*threshold = (u8)value;
	return accept(cursor, DW_OP_ge) && accept(cursor, DW_OP_lit3) &&
	       accept(cursor, DW_OP_shl) && accept(cursor, DW_OP_plus);
}

static enum cfi_cfa_kind parse_cfa(struct cfi_state *state, struct cursor *cursor)
{
	bool indexed;
	s64 offset;
	u8 base;

	if (!accept_register(cursor, &base, &offset))
		return CFA_UNSUPPORTED;
	state->cfa_register = base;
	state->cfa_offset = accept_addends(cursor, offset);
	if (cursor_done(cursor))
		return CFA_OFFSET;
	indexed = accept_register(cursor, &state->index_register, &offset);
	if (indexed && offset)
		return CFA_UNSUPPORTED;
	if (indexed && accept(cursor, DW_OP_lit15))
		return accept_plt(cursor, &state->plt_threshold) ? CFA_PLT : CFA_UNSUPPORTED;
	if (indexed && !(accept(cursor, DW_OP_lit8) && accept(cursor, DW_OP_mul) &&
			 accept(cursor, DW_OP_plus)))
		return CFA_UNSUPPORTED;
	if (!accept(cursor, DW_OP_deref))
		return CFA_UNSUPPORTED;
	state->cfa_addend = accept_addends(cursor, 0);
	return indexed ? CFA_INDEXED : CFA_DEREF;
}

void cfi_state_set_cfa(struct cfi_state *state, struct cursor expression)
{
	state->cfa_kind = parse_cfa(state, &expression);
	if (expression.failed || !cursor_done(&expression))
		state->cfa_kind = CFA_UNSUPPORTED;
}

struct cfi_place cfi_place_from_expression(struct cursor expression)
{
	s64 offset;
	u8 base;

	if (!accept_register(&expression, &base, &offset) || expression.failed ||
	    !cursor_done(&expression) || base >= MAX_REGISTERS)
		return (struct cfi_place){ .kind = PLACE_UNSUPPORTED };
	return cfi_place_at(PLACE_AT_REGISTER, base, offset);
}
