/* Choosing the rule for a frame of code that a runtime has generated. See struct generated_rules.
 */
#pragma once

#include "bpf/arch/native.h"

#ifdef WITH_SCRIPTS

/* Whether a step by `rule` would lead into [start, end). */
SUBPROGRAM(int, generated_rule_fits, struct scratch *, scratch, const struct unwind_rule *, rule,
	   __u64, start, __u64, end)
{
	if (!scratch || !rule)
		return 0;
	scratch->trial = scratch->walk.state;
	return unwind_step(&scratch->trial, rule, &scratch->memory) == STACK_CONTINUES &&
	       scratch->trial.regs[STACK_POINTER] % CALL_ALIGNMENT == 0 &&
	       scratch->trial.pc - start < end - start;
}

/*
 * Replaces a RULE_GENERATED, whose cfa_offset is the pool's slot of a struct generated_code, by the
 * rule that fits this frame. The next frame may need another, so the entry is left matching
 * nothing.
 */
SUBPROGRAM_OR_INLINE int generated_rule_choose(struct scratch *scratch, struct cached_row *cached)
{
	void *pool = array_at(&current_pool, 0);
	const union pool_slot *runtime;
	__u32 first;

	if (!cached)
		return 0;
	first = cached->rule.cfa_offset;
	cached->size = 0;
	runtime = pool ? array_at(pool, first) : NULL;
	for (__u32 i = 1; runtime && i <= MAX_GENERATED_RULES; i++) {
		const union pool_slot *slot = array_at(pool, first + i);

		if (!slot || slot->rule.kind == RULE_STOP)
			break;
		cached->rule = slot->rule;
		if (generated_rule_fits(scratch, &cached->rule, runtime->range.start,
					runtime->range.end))
			return 1;
	}
	cached->rule = FRAME_POINTER_RULE;
	return 1;
}

#else

/* Programs without walkers leave such a frame to user space. */
static __always_inline int generated_rule_choose(struct scratch *scratch __attribute__((unused)),
						 struct cached_row *cached)
{
	cached->size = 0;
	return 0;
}

#endif
