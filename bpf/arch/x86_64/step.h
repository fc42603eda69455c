/*
 * One step up an x86-64 stack. The same code runs in BPF and in user space.
 *
 * The including file defines `struct unwind_memory` and unwind_read() first:
 *     static bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word);
 * It also defines unwind_read_rare(), which does the same for the rules that few frames have.
 * For the verifier's sake, every array index is masked.
 */
#pragma once

#include "bpf/arch/x86_64/registers.h"
#include "bpf/go.h"

#define STEP_INLINE static inline __attribute__((always_inline))

/* Gives the value of a register. A saved one is read only now, since most frames never need it. */
STEP_INLINE bool unwind_register(struct unwind_state *state, struct unwind_memory *memory,
				 __u32 number, __u64 *value)
{
	number &= DWARF_REGISTERS - 1;
	if (!(state->known >> number & 1))
		return false;
	*value = state->regs[number];
	return !(state->saved >> number & 1) || unwind_read(memory, *value, value);
}

/* `context` is a ucontext_t, which holds every register of the interrupted code. */
STEP_INLINE enum stack_end unwind_signal(struct unwind_state *state, struct unwind_memory *memory,
					 __u64 context)
{
	__u64 sp, ip;

	if (!unwind_read_rare(memory, context + UCONTEXT_SP, &sp) ||
	    !unwind_read_rare(memory, context + UCONTEXT_IP, &ip))
		return STACK_UNREADABLE;
	state->regs[DWARF_R8] = context + 40;
	state->regs[DWARF_R8 + 1] = context + 48;
	state->regs[DWARF_R8 + 2] = context + 56;
	state->regs[DWARF_R8 + 3] = context + 64;
	state->regs[DWARF_R8 + 4] = context + 72;
	state->regs[DWARF_R8 + 5] = context + 80;
	state->regs[DWARF_R8 + 6] = context + 88;
	state->regs[DWARF_R8 + 7] = context + 96;
	state->regs[DWARF_DI] = context + 104;
	state->regs[DWARF_SI] = context + 112;
	state->regs[DWARF_BP] = context + 120;
	state->regs[DWARF_BX] = context + 128;
	state->regs[DWARF_DX] = context + 136;
	state->regs[DWARF_AX] = context + 144;
	state->regs[DWARF_CX] = context + 152;
	state->regs[DWARF_SP] = sp;
	state->known = (1U << DWARF_REGISTERS) - 1;
	state->saved = state->known & ~(1U << DWARF_SP);
	state->pc = ip;
	return STACK_CONTINUES;
}

STEP_INLINE void unwind_note_saved(struct unwind_state *state, __u32 number, __u64 address)
{
	state->regs[number] = address;
	state->known |= 1U << number;
	state->saved |= 1U << number;
}

STEP_INLINE void unwind_restore(struct unwind_state *state, __u32 number, __u64 cfa, __s16 offset)
{
	if (offset == SAVED_UNKNOWN)
		state->known &= ~(1U << number);
	else if (offset != SAVED_UNCHANGED)
		unwind_note_saved(state, number, cfa + offset);
}

/*
 * Moves to the caller. Of the other registers, only rbp and rbx stay known: see
 * unwind_restore_rare() for r12 to r15. The rest keep their old values for RULE_CALLEES_KEEP.
 */
STEP_INLINE enum stack_end unwind_return(struct unwind_state *state, const struct unwind_rule *rule,
					 __u64 cfa, __u64 ip)
{
	state->known &= FOLLOWED_MASK;
	unwind_restore(state, DWARF_BP, cfa, rule->fp_offset);
	unwind_restore(state, DWARF_BX, cfa, rule->base_offset);
	state->regs[DWARF_SP] = cfa;
	state->pc = ip - 1;
	return ip ? STACK_CONTINUES : STACK_BAD_FRAME;
}

/* These two are for bpf/runs.h. Whether all of a rule's offsets count from the CFA. */
STEP_INLINE bool rule_is_near(const struct unwind_rule *rule __attribute__((unused)))
{
	return true;
}

/* The address that a caller's saved `word` stands for. 0 leaves the frame to unwind_step(). */
STEP_INLINE __u64 saved_return_address(const struct unwind_state *state __attribute__((unused)),
				       const struct unwind_rule *rule __attribute__((unused)),
				       __u64 word)
{
	return word;
}

/* The step for a rule without flags, once its CFA is known. It takes one read. */
STEP_INLINE enum stack_end unwind_plain(struct unwind_state *state, const struct unwind_rule *rule,
					struct unwind_memory *memory, __u64 cfa)
{
	__u64 ip;

	if (cfa <= state->regs[DWARF_SP])
		return STACK_BAD_FRAME;
	if (!unwind_read(memory, cfa - 8 + rule->ra_offset, &ip))
		return STACK_UNREADABLE;
	return unwind_return(state, rule, cfa, ip);
}

/* The step for all other rules that stay within ordinary frames. `cfa` is the rule's address. */
STEP_INLINE enum stack_end unwind_unusual(struct unwind_state *state,
					  const struct unwind_rule *rule,
					  struct unwind_memory *memory, __u64 cfa)
{
	__u8 flags = rule->flags;
	__u64 other = 0, ip;
	__s64 ra_offset = rule->ra_offset;
	enum stack_end end;

	if ((flags & RULE_NEEDS_OTHER || rule->kind == RULE_CLONE) &&
	    !unwind_register(state, memory, rule->other_register, &other))
		return STACK_NO_RULE;
	if (rule->kind == RULE_CLONE && !other)
		return STACK_WHOLE;
	/* Such a rule is a root, unless its own code was running: only then is rax known. */
	if (flags & RULE_ENTERED_BY_RETURN && !(state->known & 1U << DWARF_AX))
		return STACK_WHOLE;
	if (rule->kind == RULE_DEREF) {
		if (!unwind_read_rare(memory, flags & RULE_INDEXED ? cfa + other * 8 : cfa, &cfa))
			return STACK_UNREADABLE;
		cfa += rule->cfa_addend;
		ra_offset = 0;
	}
	if (!(flags & RULE_SWITCHES_STACK) && cfa < state->regs[DWARF_SP])
		return STACK_BAD_FRAME;
	ip = other;
	if (!(flags & RULE_RA_IN_OTHER) && !unwind_read_rare(memory, cfa - 8 + ra_offset, &ip))
		return STACK_UNREADABLE;
	end = unwind_return(state, rule, cfa, ip);
	if (flags & RULE_FP_FROM_OTHER)
		unwind_note_saved(state, DWARF_BP, other + rule->fp_offset);
	if (flags & RULE_BASE_FROM_OTHER)
		unwind_note_saved(state, DWARF_BX, other + rule->base_offset);
	state->pc += !!(flags & RULE_INTERRUPTS);
	return end;
}

/*
 * Leaves Go's system stack for the goroutine that the thread works for. Go code keeps a g in r14,
 * every g points to its thread's m, and the m has that goroutine at the offset cfa_addend.
 *
 * cfa_offset is the size of the frame that switched stacks. If it is 0, that frame will never be
 * returned to, and the thread may have no goroutine any more, which makes this a root.
 */
STEP_INLINE enum stack_end unwind_go_switch(struct unwind_state *state,
					    const struct unwind_rule *rule,
					    struct unwind_memory *memory)
{
	__u64 g, m, cfa, ip;

	state->known |= 1U << DWARF_R14;
	if (!unwind_register(state, memory, DWARF_R14, &g) ||
	    !unwind_read_rare(memory, g + GO_G_M, &m) ||
	    !unwind_read_rare(memory, m + rule->cfa_addend, &g))
		return STACK_UNREADABLE;
	if (!g)
		return rule->cfa_offset ? STACK_BAD_FRAME : STACK_WHOLE;
	if (!unwind_read_rare(memory, g + GO_G_SAVED_SP, &cfa))
		return STACK_UNREADABLE;
	cfa += rule->cfa_offset;
	if (!unwind_read_rare(memory, rule->cfa_offset ? cfa - 8 : g + GO_G_SAVED_PC, &ip))
		return STACK_UNREADABLE;
	return unwind_return(state, rule, cfa, ip);
}

/*
 * Leaves C code for the Go code that called it. Go has left two words at `saved`: the distance from
 * the top of the goroutine's stack, and its g. A call from the system stack leaves an sp and 0.
 */
STEP_INLINE enum stack_end unwind_go_calls_c(struct unwind_state *state,
					     const struct unwind_rule *rule,
					     struct unwind_memory *memory, __u64 saved)
{
	__u64 depth, g, top = 0, cfa, ip;

	if (!unwind_read_rare(memory, saved, &depth) || !unwind_read_rare(memory, saved + 8, &g) ||
	    (g && !unwind_read_rare(memory, g + GO_G_STACK_TOP, &top)))
		return STACK_UNREADABLE;
	cfa = (g ? top - depth : depth) + rule->cfa_addend;
	if (!unwind_read_rare(memory, cfa - 8, &ip))
		return STACK_UNREADABLE;
	return unwind_return(state, rule, cfa, ip);
}

/* Moves `state` from a frame to its caller. Gives STACK_CONTINUES, or why the stack ends here. */
STEP_INLINE enum stack_end unwind_step(struct unwind_state *state, const struct unwind_rule *rule,
				       struct unwind_memory *memory)
{
	__u64 base;

	if (rule->kind == RULE_ROOT)
		return STACK_WHOLE;
	if (rule->flags & RULE_CALLEES_KEEP)
		state->known |= rule_unusual_registers(rule);
	if (rule->kind == RULE_STOP || !(state->known >> (rule->cfa_register & 15) & 1))
		return STACK_NO_RULE;
	if (!unwind_register(state, memory, rule->cfa_register, &base))
		return STACK_UNREADABLE;
	base += rule->cfa_offset;
	if (rule->kind <= RULE_FRAME_POINTER && !rule->flags)
		return unwind_plain(state, rule, memory, base);
	if (rule->kind == RULE_SIGNAL)
		return unwind_signal(state, memory, base);
	if (rule->kind == RULE_GO_SWITCH)
		return unwind_go_switch(state, rule, memory);
	if (rule->kind == RULE_GO_CALLS_C)
		return unwind_go_calls_c(state, rule, memory, base);
	return unwind_unusual(state, rule, memory, base);
}

/*
 * Follows r12 to r15 through the step that `rule` has just made; `known` is from before that step.
 * Hardly any frame needs them, so BPF does this only on a second walk, once one has asked.
 */
STEP_INLINE void unwind_restore_rare(struct unwind_state *state, const struct unwind_rule *rule,
				     __u32 known)
{
	__u64 top = rule->flags & RULE_FP_FROM_OTHER ? state->regs[DWARF_BP] + 16
						     : state->regs[DWARF_SP];

	for (__u32 i = 0; i < RARE_REGISTERS; i++) {
		__u64 slot = rule->rare_slots >> 4 * i & RARE_LAST_SLOT;

		if (slot == RARE_UNCHANGED)
			state->known |= known & 1U << (DWARF_R12 + i);
		else if (slot != RARE_UNKNOWN)
			unwind_note_saved(state, DWARF_R12 + i, top - 8 * slot);
	}
}

STEP_INLINE bool rule_needs_rare(const struct unwind_rule *rule)
{
	return rule_unusual_registers(rule) & RARE_MASK;
}
