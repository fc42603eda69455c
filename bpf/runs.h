/*
 * Walking a run of ordinary callers: those whose CFA is the stack pointer or the frame pointer plus
 * an offset, and whose rules are cached. A sample finds the CPU's caches and predictors cold, so
 * this loop calls nothing, and has no branch that depends on which registers a frame saves. It
 * gives what unwind_step() would, and leaves every other frame and every failure to that.
 */
#pragma once

#include "bpf/arch/native.h"
#include "bpf/row_cache.h"

#define RUN_FRAMES 48
/* A cached rule that suits a run has one of these in other_register, which it has no use for. */
#define RUN_BY_SP 0xff
#define RUN_BY_FP 0xfe
#define NO_SLOT 1 /* no window holds this address */

static __always_inline void rule_mark_for_runs(struct unwind_rule *rule)
{
	rule->other_register %= MAX_REGISTERS;
	if (rule->kind != RULE_OFFSET || rule->flags || !rule_is_near(rule) ||
	    rule->fp_offset == SAVED_UNKNOWN || rule->base_offset == SAVED_UNKNOWN)
		return;
	if (rule->cfa_register == STACK_POINTER)
		rule->other_register = RUN_BY_SP;
	else if (rule->cfa_register == FRAME_POINTER)
		rule->other_register = RUN_BY_FP;
}

/* Where a register is saved after a frame that has `offset` for it. It was at `slot` before. */
static __always_inline __u64 slot_after(__u64 slot, __u64 cfa, __s64 offset)
{
	__s64 saves = offset | -offset;

	_Static_assert(SAVED_UNCHANGED == 0, "any other offset sets the top bit");
	asm volatile("%0 s>>= 63" : "+r"(saves));
	return slot ^ ((slot ^ (cfa + offset)) & saves);
}

static __always_inline void frame_set(struct scratch *scratch, __u64 index, __u64 frame,
				      __u64 sp __attribute__((unused)))
{
	index = bounded(index, MAX_USER_FRAMES);
#ifdef WITH_SCRIPTS
	scratch->bottoms[index] = sp;
#endif
	scratch->frames[index] = frame;
}

/* Gives 1 if there is no room for more frames. */
SUBPROGRAM(int, walk_run, struct scratch *, scratch)
{
	__u64 pc, sp, depth, hash, fp_slot = NO_SLOT, base_slot = NO_SLOT;
	const struct unwind_memory *memory;
	struct unwind_state *state;

	if (!scratch)
		return 1;
	state = &scratch->walk.state;
	memory = &scratch->memory;
	/* The first frame after a signal, or after a guess, takes more care. */
	if (state->known & ~FOLLOWED_MASK || state->sp_is_guess || memory->base == NO_WINDOW ||
	    scratch->record.depth > MAX_USER_FRAMES - RUN_FRAMES)
		return scratch->record.depth >= MAX_USER_FRAMES;
	if (state->known & state->saved & 1U << FRAME_POINTER)
		fp_slot = state->regs[FRAME_POINTER];
	pc = state->pc;
	sp = state->regs[STACK_POINTER];
	depth = scratch->record.depth;
	hash = scratch->hash;
#pragma nounroll
	for (int i = 0; i < RUN_FRAMES; i++) {
		const struct cached_row *cached = cache_slot(scratch, pc >> CALLER_SHIFT);
		const struct unwind_rule *rule;
		__u64 cfa = sp, slot, address;

		barrier_var(cached);
		rule = &cached->rule;
		if (!cache_holds(scratch, cached, pc))
			break;
		if (rule->other_register != RUN_BY_SP) {
			if (rule->other_register != RUN_BY_FP || !window_holds(memory, fp_slot))
				break;
			cfa = window_word(memory, fp_slot);
		}
		cfa += rule->cfa_offset;
		slot = cfa - 8 + rule->ra_offset;
		if (cfa <= sp || !window_holds(memory, slot))
			break;
		address = saved_return_address(state, rule, window_word(memory, slot));
		if (!address)
			break;
		frame_set(scratch, depth++, pc + 1, sp);
		hash = hash_add(hash, pc + 1);
		fp_slot = slot_after(fp_slot, cfa, rule->fp_offset);
		base_slot = slot_after(base_slot, cfa, rule->base_offset);
		sp = cfa;
		pc = address - 1;
	}
	state->pc = pc;
	state->regs[STACK_POINTER] = sp;
	scratch->record.depth = depth;
	scratch->hash = hash;
	if (fp_slot != NO_SLOT)
		unwind_note_saved(state, FRAME_POINTER, fp_slot);
	if (base_slot != NO_SLOT)
		unwind_note_saved(state, BASE_POINTER, base_slot);
	return scratch->record.depth >= MAX_USER_FRAMES;
}
