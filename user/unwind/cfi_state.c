#include "unwind/cfi_state.h"

#include <dwarf.h>

#define DWARF_RIP 16
#define PLT_ENTRY_SIZE 16
#define MAX_PLT_SIZE (4U << 20)

static bool accept(struct cursor *cursor, u8 operation)
{
	if (cursor_done(cursor) || *cursor->at != operation)
		return false;
	cursor->at++;
	return true;
}

static bool accept_register(struct cursor *cursor, u8 *number, s64 *offset)
{
	if (cursor_done(cursor) || *cursor->at < DW_OP_breg0 ||
	    *cursor->at > DW_OP_breg0 + DWARF_RIP)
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

/* What follows rip in: rsp + 8 + ((rip & 15) >= threshold ? 8 : 0) */
static bool accept_plt(struct cursor *cursor, u8 *threshold)
{
	s64 value;

	if (!accept(cursor, DW_OP_lit15) || !accept(cursor, DW_OP_and) ||
	    !accept_constant(cursor, &value) || value < 0 || value >= PLT_ENTRY_SIZE)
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
	if (indexed && state->index_register == DWARF_RIP)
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
	struct cfi_place place = { .kind = PLACE_AT_REGISTER };

	if (!accept_register(&expression, &place.base, &place.offset) || expression.failed ||
	    !cursor_done(&expression) || place.base >= DWARF_REGISTERS)
		place.kind = PLACE_UNSUPPORTED;
	return place;
}

static bool fits_s16(s64 value)
{
	return value == (s16)value;
}

/* A rule has one register besides the CFA's. */
static bool claim_other(struct unwind_rule *rule, u8 number, enum rule_flag flag)
{
	if (rule->flags & RULE_NEEDS_OTHER && rule->other_register != number)
		return false;
	rule->other_register = number;
	rule->flags |= flag;
	return true;
}

/*
 * Compilers don't say that an epilogue has popped a register: its old slot stays good, below the
 * stack pointer. A copy of the stack lacks that slot, so the rule takes the register instead.
 */
static inline bool is_popped(const struct cfi_state *state, struct cfi_place *place)
{
	bool from_sp = state->cfa_kind == CFA_OFFSET && state->cfa_register == DWARF_SP;
	bool below = from_sp && (place->kind == PLACE_AT_CFA ? place->offset < -state->cfa_offset
							     : state->cfa_offset == 8);

	place->was_on_stack |= !below;
	return below && place->was_on_stack;
}

static inline s16 saved_offset(const struct cfi_state *state, struct cfi_place *place,
			       struct unwind_rule *rule, enum rule_flag from_other)
{
	if (place->kind == PLACE_UNCHANGED)
		return SAVED_UNCHANGED;
	if ((place->kind != PLACE_AT_CFA && place->kind != PLACE_AT_REGISTER) ||
	    !fits_s16(place->offset))
		return SAVED_UNKNOWN;
	if (is_popped(state, place))
		return SAVED_UNCHANGED;
	if (place->kind == PLACE_AT_CFA)
		return (s16)(place->offset ? place->offset : SAVED_UNKNOWN);
	return (s16)(claim_other(rule, place->base, from_other) ? place->offset : SAVED_UNKNOWN);
}

static bool set_return_address(struct unwind_rule *rule, const struct cfi_place *place)
{
	if (place->kind == PLACE_IN_REGISTER)
		return claim_other(rule, place->base, RULE_RA_IN_OTHER);
	if (place->kind != PLACE_AT_CFA || !fits_s16(place->offset) || !fits_s16(place->offset + 8))
		return false;
	rule->ra_offset = (s16)(place->offset + 8);
	return true;
}

static struct unwind_rule state_rule(struct cfi_state *state)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET };
	u8 sp_kind = state->places[COLUMN_SP].kind;

	if (state->places[COLUMN_RA].kind == PLACE_UNDEFINED)
		return ROOT_RULE;
	if (state->cfa_kind == CFA_UNSUPPORTED || state->cfa_register >= DWARF_REGISTERS ||
	    state->cfa_offset < -INT32_MAX || state->cfa_offset > INT32_MAX - 8 ||
	    (sp_kind != PLACE_UNCHANGED && sp_kind != PLACE_IS_CFA))
		return STOP_RULE;
	rule.cfa_register = (u8)state->cfa_register;
	rule.cfa_offset = (s32)state->cfa_offset;
	if (state->cfa_kind == CFA_DEREF || state->cfa_kind == CFA_INDEXED) {
		if (!fits_s16(state->cfa_addend))
			return STOP_RULE;
		rule.kind = RULE_DEREF;
		rule.cfa_addend = (s16)state->cfa_addend;
	}
	if (state->cfa_kind == CFA_INDEXED)
		claim_other(&rule, state->index_register, RULE_INDEXED);
	if (!set_return_address(&rule, &state->places[COLUMN_RA]))
		return STOP_RULE;
	rule.bp_offset = saved_offset(state, &state->places[COLUMN_BP], &rule, RULE_BP_FROM_OTHER);
	rule.bx_offset = saved_offset(state, &state->places[COLUMN_BX], &rule, RULE_BX_FROM_OTHER);
	return rule;
}

/* Two plain rows for each entry keep this expression out of the step. */
static void emit_plt(struct unwind_rule rule, u32 threshold, u32 start, u32 end,
		     struct table_builder *builder)
{
	struct unwind_rule pushed = rule;

	pushed.cfa_offset += 8;
	for (u64 entry = start - start % PLT_ENTRY_SIZE; entry < end && !builder->status;
	     entry += PLT_ENTRY_SIZE) {
		u32 middle = (u32)MIN_OF(MAX_OF(entry + threshold, start), end);

		table_builder_add(builder, (u32)MAX_OF(entry, start), middle, rule);
		table_builder_add(builder, middle, (u32)MIN_OF(entry + PLT_ENTRY_SIZE, end),
				  pushed);
	}
}

void cfi_state_emit(struct cfi_state *state, u32 start, u32 end, struct table_builder *builder)
{
	struct unwind_rule rule = state_rule(state);

	if (state->cfa_kind != CFA_PLT || rule.kind != RULE_OFFSET)
		table_builder_add(builder, start, end, rule);
	else if (end - start <= MAX_PLT_SIZE && state->plt_threshold)
		emit_plt(rule, state->plt_threshold, start, end, builder);
}
