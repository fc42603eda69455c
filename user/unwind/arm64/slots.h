/* Writes into a rule where a frame has saved its caller's registers. */
#pragma once

#include "base/util.h"
#include "bpf/arch/arm64/registers.h"

/* Offsets from the CFA. `fp` and `base` may also be SAVED_UNCHANGED or SAVED_UNKNOWN. */
struct slots {
	s32 ra, fp, base;
};

static inline bool fits_s16(s64 value)
{
	return value == (s16)value;
}

static inline s16 slot_from(s32 slot, s64 far)
{
	if (slot == SAVED_UNCHANGED || slot == SAVED_UNKNOWN)
		return (s16)slot;
	return (s16)(fits_s16(slot + far) && slot + far ? slot + far : SAVED_UNKNOWN);
}

/* The rule has its kind and its flags already. False if it cannot hold the return address's slot.
 */
static inline bool rule_set_slots(struct unwind_rule *rule, struct slots slots)
{
	s64 steps = 0, ra = (s64)slots.ra + 8;

	if (rule->kind == RULE_OFFSET && !rule->flags && ra < INT16_MIN + 16)
		steps = (-ra - 8) / FAR_STEP;
	if (steps > LINK_FAR)
		return false;
	rule->rare_slots |= (u16)steps;
	rule->fp_offset = slot_from(slots.fp, steps * FAR_STEP);
	rule->base_offset = slot_from(slots.base, steps * FAR_STEP);
	if (rule->flags & RULE_RA_IN_OTHER)
		return true;
	if (rule->kind == RULE_DEREF)
		return !ra;
	rule->ra_offset = (s16)(ra + steps * FAR_STEP);
	return fits_s16(ra + steps * FAR_STEP);
}
