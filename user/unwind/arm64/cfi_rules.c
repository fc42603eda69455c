#include "unwind/arm64/cfi_rules.h"

#include "unwind/arm64/slots.h"

static s32 slot_of(const struct cfi_place *place)
{
	if (place->kind == PLACE_UNCHANGED)
		return SAVED_UNCHANGED;
	return place->kind == PLACE_AT_CFA && place->offset ? place->offset : SAVED_UNKNOWN;
}

static bool set_slots(struct unwind_rule *rule, const struct cfi_state *state)
{
	const struct cfi_place *place = &state->places[COLUMN_RA];
	struct slots slots = { .fp = slot_of(&state->places[COLUMN_FP]),
			       .base = slot_of(&state->places[COLUMN_BASE]) };

	if (place->kind == PLACE_UNCHANGED || place->kind == PLACE_IN_REGISTER) {
		rule->other_register =
			place->kind == PLACE_UNCHANGED ? state->ra_register : place->base;
		rule->flags = RULE_RA_IN_OTHER;
		/* Assembly that keeps it in a scratch register knows that its callees leave that.
		 */
		if (rule->other_register < DWARF_X19)
			rule->flags |= RULE_CALLEES_KEEP;
		return rule->other_register < DWARF_SP && rule_set_slots(rule, slots);
	}
	slots.ra = place->offset;
	return place->kind == PLACE_AT_CFA && rule_set_slots(rule, slots);
}

static struct unwind_rule rule_of(const struct cfi_state *state)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET };
	u8 sp_kind = state->places[COLUMN_SP].kind;

	if (state->places[COLUMN_RA].kind == PLACE_UNDEFINED)
		return ROOT_RULE;
	if ((state->cfa_kind != CFA_OFFSET && state->cfa_kind != CFA_DEREF) ||
	    state->cfa_register >= DWARF_REGISTERS || state->cfa_offset != (s32)state->cfa_offset ||
	    (sp_kind != PLACE_UNCHANGED && sp_kind != PLACE_IS_CFA))
		return STOP_RULE;
	rule.cfa_register = (u8)state->cfa_register;
	rule.cfa_offset = (s32)state->cfa_offset;
	if (state->cfa_kind == CFA_DEREF) {
		if (!fits_s16(state->cfa_addend))
			return STOP_RULE;
		rule.kind = RULE_DEREF;
		rule.cfa_addend = (s16)state->cfa_addend;
	}
	rule.rare_slots = state->ra_is_signed ? LINK_SIGNED : 0;
	return set_slots(&rule, state) ? rule : STOP_RULE;
}

/*
 * The PLT pushes two words before it enters glibc's resolver, whose CFI leaves them out of the
 * frame. That shows in a return address above the CFA.
 */
static struct unwind_rule resolver_rule(s32 cfa_offset)
{
	struct unwind_rule rule = RESOLVER_RULE;

	rule.cfa_offset += cfa_offset;
	return rule.cfa_offset > 0 ? rule : ENTRY_RULE;
}

void a64_add_cfi_row(struct cfi_state *state, u32 start, u32 end, struct table_builder *builder)
{
	struct unwind_rule rule = rule_of(state);

	if (rule.kind == RULE_OFFSET && rule.cfa_register == DWARF_SP && !rule.flags &&
	    state->places[COLUMN_RA].offset == 8 && fits_s16(rule.cfa_offset))
		rule = resolver_rule(rule.cfa_offset);
	table_builder_add(builder, start, end, rule);
}
