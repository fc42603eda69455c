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

/*
 * The address to record for the frame that `rule` was found for. Readers look one byte before a
 * return address; a signal handler returns to the very start of its trampoline, so add one more.
 */
STEP_INLINE __u64 unwind_frame(const struct unwind_state *state, const struct unwind_rule *rule,
			       bool is_leaf)
{
	return is_leaf ? state->pc : state->pc + 1 + !!(rule->flags & RULE_ENTERED_BY_RETURN);
}

/* `context` is a ucontext_t, which holds every register of the interrupted code. */
STEP_INLINE enum stack_end unwind_signal(struct unwind_state *state, struct unwind_memory *memory,
					 __u64 context)
{
	__u64 sp, ip;

	if (!unwind_read(memory, context + 160, &sp) || !unwind_read(memory, context + 168, &ip))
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

/* Only rbp and rbx are followed from frame to frame: no other register holds a CFA for long. */
STEP_INLINE enum stack_end unwind_return(struct unwind_state *state, const struct unwind_rule *rule,
					 __u64 cfa, __u64 ip)
{
	state->known &= 1U << DWARF_SP | 1U << DWARF_BP | 1U << DWARF_BX;
	unwind_restore(state, DWARF_BP, cfa, rule->bp_offset);
	unwind_restore(state, DWARF_BX, cfa, rule->bx_offset);
	state->regs[DWARF_SP] = cfa;
	state->pc = ip - 1;
	return ip ? STACK_CONTINUES : STACK_BAD_FRAME;
}

/* What nearly all frames take: one read. */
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

STEP_INLINE enum stack_end unwind_rare(struct unwind_state *state, const struct unwind_rule *rule,
				       struct unwind_memory *memory, __u64 cfa)
{
	__u8 flags = rule->flags;
	__u64 other = 0, ip;
	enum stack_end end;

	if ((flags & RULE_NEEDS_OTHER || rule->kind == RULE_CLONE) &&
	    !unwind_register(state, memory, rule->other_register, &other))
		return STACK_NO_RULE;
	if (rule->kind == RULE_CLONE && !other)
		return STACK_WHOLE;
	if (rule->kind == RULE_DEREF) {
		if (!unwind_read(memory, flags & RULE_INDEXED ? cfa + other * 8 : cfa, &cfa))
			return STACK_UNREADABLE;
		cfa += rule->cfa_addend;
	}
	if (!(flags & RULE_SWITCHES_STACK) && cfa < state->regs[DWARF_SP])
		return STACK_BAD_FRAME;
	ip = other;
	if (!(flags & RULE_RA_IN_OTHER) && !unwind_read(memory, cfa - 8 + rule->ra_offset, &ip))
		return STACK_UNREADABLE;
	end = unwind_return(state, rule, cfa, ip);
	if (flags & RULE_BP_FROM_OTHER)
		unwind_note_saved(state, DWARF_BP, other + rule->bp_offset);
	if (flags & RULE_BX_FROM_OTHER)
		unwind_note_saved(state, DWARF_BX, other + rule->bx_offset);
	state->pc += !!(flags & RULE_INTERRUPTS);
	return end;
}

/* Fields of the Go runtime's g, which have not moved since Go 1.5. */
#define GO_G_STACK_TOP 8
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_G_SAVED_PC 64

/*
 * Go code keeps a g in r14, and each g of a thread leads to the goroutine that it runs, at
 * cfa_addend within its m. cfa_offset is the size of the frame that switched stacks; if it is 0,
 * that frame has been left for good, and the goroutine may be gone too.
 */
STEP_INLINE enum stack_end unwind_go_switch(struct unwind_state *state,
					    const struct unwind_rule *rule,
					    struct unwind_memory *memory)
{
	__u64 g, m, cfa, ip;

	state->known |= 1U << DWARF_R14;
	if (!unwind_register(state, memory, DWARF_R14, &g) ||
	    !unwind_read(memory, g + GO_G_M, &m) || !unwind_read(memory, m + rule->cfa_addend, &g))
		return STACK_UNREADABLE;
	if (!g)
		return rule->cfa_offset ? STACK_BAD_FRAME : STACK_WHOLE;
	if (!unwind_read(memory, g + GO_G_SAVED_SP, &cfa))
		return STACK_UNREADABLE;
	cfa += rule->cfa_offset;
	if (!unwind_read(memory, rule->cfa_offset ? cfa - 8 : g + GO_G_SAVED_PC, &ip))
		return STACK_UNREADABLE;
	return unwind_return(state, rule, cfa, ip);
}

/* `saved` holds a depth within a goroutine's stack and its g, or else a stack pointer and 0. */
STEP_INLINE enum stack_end unwind_go_calls_c(struct unwind_state *state,
					     const struct unwind_rule *rule,
					     struct unwind_memory *memory, __u64 saved)
{
	__u64 depth, g, top = 0, cfa, ip;

	if (!unwind_read(memory, saved, &depth) || !unwind_read(memory, saved + 8, &g) ||
	    (g && !unwind_read(memory, g + GO_G_STACK_TOP, &top)))
		return STACK_UNREADABLE;
	cfa = (g ? top - depth : depth) + rule->cfa_addend;
	if (!unwind_read(memory, cfa - 8, &ip))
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
	return unwind_rare(state, rule, memory, base);
}
