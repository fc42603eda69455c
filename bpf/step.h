/*
 * One step up an x86-64 stack. The same code runs in BPF and in user space.
 *
 * The including file defines `struct unwind_memory` and unwind_read() first:
 *     static bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word);
 * For the verifier's sake there are no loops here, and every array index is masked.
 */
#pragma once

#include "bpf/rows.h"

#define STEP_INLINE static inline __attribute__((always_inline))

/* A saved register is fetched only when a rule needs it, which most frames never do. */
STEP_INLINE bool unwind_register(struct unwind_state *state, struct unwind_memory *memory,
				 __u32 number, __u64 *value)
{
	number &= DWARF_REGISTERS - 1;
	if (!(state->known >> number & 1))
		return false;
	*value = state->regs[number];
	return !(state->saved >> number & 1) || unwind_read(memory, *value, value);
}

STEP_INLINE void unwind_note_saved(struct unwind_state *state, __u32 number, __u64 cfa,
				   __s16 offset)
{
	if (offset == SAVED_UNKNOWN) {
		state->known &= ~(1U << number);
	} else if (offset != SAVED_UNCHANGED) {
		state->regs[number] = cfa + offset;
		state->known |= 1U << number;
		state->saved |= 1U << number;
	}
}

/* Moves `state` from a frame to its caller. Gives STACK_CONTINUES, or why the stack ends here. */
STEP_INLINE enum stack_end unwind_step(struct unwind_state *state, const struct unwind_rule *rule,
				       struct unwind_memory *memory)
{
	__u64 cfa, ip;

	if (rule->kind == RULE_ROOT)
		return STACK_WHOLE;
	if (rule->kind == RULE_STOP || !unwind_register(state, memory, rule->cfa_register, &cfa))
		return STACK_NO_RULE;
	cfa += rule->cfa_offset;
	if (cfa <= state->regs[DWARF_SP])
		return STACK_BAD_FRAME;
	if (!unwind_read(memory, cfa - 8, &ip))
		return STACK_UNREADABLE;
	if (!ip)
		return STACK_BAD_FRAME;
	state->known &= 1U << DWARF_SP | 1U << DWARF_BP | 1U << DWARF_BX;
	unwind_note_saved(state, DWARF_BP, cfa, rule->bp_offset);
	unwind_note_saved(state, DWARF_BX, cfa, rule->bx_offset);
	state->regs[DWARF_SP] = cfa;
	state->pc = ip - 1;
	return STACK_CONTINUES;
}
