#include "unwind/x86_64/cfi_rules.h"

#include "bpf/arch/x86_64/registers.h"

#define DWARF_RIP 16
#define MAX_PLT_SIZE (4U << 20)

static bool fits_s16(s64 value)
{
	return value == (s16)value;
}

/* A rule can name only one register besides the CFA's. False if another use has taken that. */
static bool claim_other(struct unwind_rule *rule, u8 number, enum rule_flag flag)
{
	if (number >= DWARF_REGISTERS ||
	    (rule->flags & RULE_NEEDS_OTHER && rule->other_register != number))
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

static inline s16 offset_from_cfa(const struct cfi_state *state, struct cfi_place *place)
{
	if (place->kind == PLACE_UNCHANGED)
		return SAVED_UNCHANGED;
	if (place->kind != PLACE_AT_CFA || !fits_s16(place->offset) || !place->offset)
		return SAVED_UNKNOWN;
	return (s16)(is_popped(state, place) ? SAVED_UNCHANGED : place->offset);
}

static s16 saved_offset(const struct cfi_state *state, struct cfi_place *place,
			struct unwind_rule *rule, enum rule_flag from_other)
{
	if (place->kind != PLACE_AT_REGISTER || !fits_s16(place->offset))
		return offset_from_cfa(state, place);
	if (is_popped(state, place))
		return SAVED_UNCHANGED;
	return (s16)(claim_other(rule, place->base, from_other) ? place->offset : SAVED_UNKNOWN);
}

/* The four bits for one register. Its place is of use only if it is a little below `top`. */
static inline u32 rare_slot(const struct cfi_place *place, bool usable, s32 top)
{
	u32 depth = (u32)top - (u32)place->offset;

	if (usable && depth % 8 == 0 && depth / 8 > RARE_UNCHANGED && depth / 8 <= RARE_LAST_SLOT)
		return depth / 8;
	return place->kind == PLACE_UNCHANGED ? RARE_UNCHANGED : RARE_UNKNOWN;
}

static u16 realigned_rare_slots(const struct cfi_state *state, u8 base, s32 top)
{
	u32 slots = 0;

	for (u32 i = 0; i < RARE_REGISTERS; i++) {
		const struct cfi_place *place = &state->places[COLUMN_RARE + i];

		slots |= rare_slot(place, place->kind == PLACE_AT_REGISTER && place->base == base,
				   top)
			 << 4 * i;
	}
	return (u16)slots;
}

/* Only what has changed is worked out again: a large binary has half a million rows. */
static inline u16 rare_slots(struct cfi_state *state)
{
	for (u32 changed = state->changed >> COLUMN_RARE; changed; changed &= changed - 1) {
		u32 i = (u32)__builtin_ctz(changed);
		const struct cfi_place *place = &state->places[COLUMN_RARE + i];
		u32 slot = rare_slot(place, place->kind == PLACE_AT_CFA, 0);

		state->rare_notes &= (u16) ~(RARE_LAST_SLOT << 4 * i);
		state->rare_notes |= (u16)((slot ^ RARE_UNCHANGED) << 4 * i);
	}
	state->changed = 0;
	/* The notes start as zeroes, which has to mean that all registers are unchanged. */
	return state->rare_notes ^ RARE_ALL_UNCHANGED;
}

static bool set_return_address(struct unwind_rule *rule, const struct cfi_place *place)
{
	if (place->kind == PLACE_IN_REGISTER)
		return claim_other(rule, place->base, RULE_RA_IN_OTHER);
	if (place->kind != PLACE_AT_CFA || !fits_s16((s64)place->offset + 8))
		return false;
	if (rule->kind == RULE_DEREF)
		return place->offset == -8;
	rule->ra_offset = (s16)(place->offset + 8);
	return true;
}

static __attribute__((noinline)) struct unwind_rule any_rule(struct cfi_state *state)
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
	if (state->cfa_kind == CFA_PLT && state->index_register != DWARF_RIP)
		return STOP_RULE;
	if (state->cfa_kind == CFA_INDEXED && state->index_register >= DWARF_REGISTERS)
		return STOP_RULE;
	if (state->cfa_kind == CFA_INDEXED)
		claim_other(&rule, state->index_register, RULE_INDEXED);
	if (!set_return_address(&rule, &state->places[COLUMN_RA]))
		return STOP_RULE;
	rule.fp_offset = saved_offset(state, &state->places[COLUMN_FP], &rule, RULE_FP_FROM_OTHER);
	rule.base_offset =
		saved_offset(state, &state->places[COLUMN_BASE], &rule, RULE_BASE_FROM_OTHER);
	/* Unlike rbp and rbx, these are read from their old slots even after they were popped. */
	rule.rare_slots =
		rule.flags & RULE_FP_FROM_OTHER
			? realigned_rare_slots(state, rule.other_register, rule.fp_offset + 16)
			: rare_slots(state);
	return rule;
}

/* Writes a PLT's expression out as two plain rows for each entry, so the step need not know it. */
static __attribute__((noinline)) void emit_plt(struct unwind_rule rule, u32 threshold, u32 start,
					       u32 end, struct table_builder *builder)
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

/* Whether the row is of the kind that compilers write for all but a few functions. */
static inline bool is_ordinary(const struct cfi_state *state)
{
	const struct cfi_place *places = state->places;

	return state->cfa_kind == CFA_OFFSET && state->cfa_register < DWARF_REGISTERS &&
	       (u64)state->cfa_offset <= INT32_MAX - 8 && places[COLUMN_RA].kind == PLACE_AT_CFA &&
	       places[COLUMN_RA].offset == -8 && places[COLUMN_SP].kind == PLACE_UNCHANGED &&
	       places[COLUMN_FP].kind != PLACE_AT_REGISTER &&
	       places[COLUMN_BASE].kind != PLACE_AT_REGISTER;
}

/* The same as any_rule() gives for such a row, but faster. */
static inline struct unwind_rule ordinary_rule(struct cfi_state *state)
{
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = (u8)state->cfa_register,
		.cfa_offset = (s32)state->cfa_offset,
		.fp_offset = offset_from_cfa(state, &state->places[COLUMN_FP]),
		.base_offset = offset_from_cfa(state, &state->places[COLUMN_BASE]),
		.rare_slots = rare_slots(state),
	};
}

void x86_add_cfi_row(struct cfi_state *state, u32 start, u32 end, struct table_builder *builder)
{
	struct unwind_rule rule = is_ordinary(state) ? ordinary_rule(state) : any_rule(state);

	if (state->cfa_kind != CFA_PLT || rule.kind != RULE_OFFSET)
		table_builder_add(builder, start, end, rule);
	else if (end - start <= MAX_PLT_SIZE && state->plt_threshold)
		emit_plt(rule, state->plt_threshold, start, end, builder);
}

/* The kernel's signal frame has a ucontext_t at rsp. */
bool x86_is_sigreturn(const struct cfi_state *state)
{
	return state->cfa_kind == CFA_DEREF && state->cfa_register == DWARF_SP &&
	       state->cfa_offset == UCONTEXT_SP;
}
