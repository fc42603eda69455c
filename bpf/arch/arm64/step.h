/*
 * One step up an arm64 stack. The same code runs in BPF and in user space.
 *
 * The including file defines `struct unwind_memory` and unwind_read() first:
 *     static bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word);
 * It also defines unwind_read_rare(), which does the same for the rules that few frames have.
 * For the verifier's sake, every array index is masked.
 */
#pragma once

#include "bpf/arch/arm64/registers.h"
#include "bpf/go.h"

#define STEP_INLINE static inline __attribute__((always_inline))

/* Bounds for telling a frame, and a program's arguments, from other data. */
#define LARGEST_FRAME (1 << 20)
#define MOST_ARGUMENTS (1 << 20)
#define LARGEST_ARGUMENTS (16 << 20)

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
	__u64 sp, pc;

	if (!unwind_read_rare(memory, context + UCONTEXT_SP, &sp) ||
	    !unwind_read_rare(memory, context + UCONTEXT_PC, &pc))
		return STACK_UNREADABLE;
	for (__u64 i = 0; i < DWARF_SP; i++)
		state->regs[i] = context + UCONTEXT_X0 + 8 * i;
	state->regs[DWARF_SP] = sp;
	state->known = ~0U;
	state->saved = ~(1U << DWARF_SP);
	state->sp_is_guess = false;
	state->pc = pc;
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
 * Moves to the caller. Of the other registers, only x29 and x19 stay known. The rest keep their old
 * values, for RULE_CALLEES_KEEP and for Go's x28.
 *
 * A signature is taken off where the rule says that there is one. In an interrupted frame, which is
 * one whose x0 is known, that is always done: many compilers say so a few instructions late.
 */
STEP_INLINE enum stack_end unwind_return(struct unwind_state *state, const struct unwind_rule *rule,
					 __u64 cfa, __u64 address)
{
	if ((rule->rare_slots & LINK_SIGNED) | (state->known & 1U << DWARF_X0))
		address &= ~state->signature_mask;
	state->known &= FOLLOWED_MASK;
	unwind_restore(state, DWARF_FP, cfa, rule->fp_offset);
	unwind_restore(state, DWARF_X19, cfa, rule->base_offset);
	state->regs[DWARF_SP] = cfa;
	state->sp_is_guess = rule->kind == RULE_FRAME_POINTER;
	state->pc = address - 1;
	return address ? STACK_CONTINUES : STACK_BAD_FRAME;
}

/* These two are for bpf/runs.h. Whether all of a rule's offsets count from the CFA. */
STEP_INLINE bool rule_is_near(const struct unwind_rule *rule)
{
	return !(rule->rare_slots & LINK_FAR);
}

/* The address that a caller's saved `word` stands for. 0 leaves the frame to unwind_step(). */
STEP_INLINE __u64 saved_return_address(const struct unwind_state *state,
				       const struct unwind_rule *rule, __u64 word)
{
	__u64 address = word & ~state->signature_mask;

	return address == word || rule->rare_slots & LINK_SIGNED ? address : 0;
}

/*
 * A frame record may lie anywhere in its frame, so a step by the frame pointer gives only a lower
 * bound for the caller's stack pointer. If the caller has a record too, that shows the true
 * address from which its rule's offsets count.
 */
STEP_INLINE __u64 origin_by_record(struct unwind_state *state, const struct unwind_rule *rule,
				   struct unwind_memory *memory, __u64 guess)
{
	__u64 record;

	if (rule->cfa_register != DWARF_SP || rule->fp_offset != rule->ra_offset - 16 ||
	    !unwind_register(state, memory, DWARF_FP, &record) ||
	    record - rule->fp_offset - guess > LARGEST_FRAME)
		return guess;
	return record - rule->fp_offset;
}

/*
 * musl's entry code clears x30 and jumps on, so it leaves no frame. Its place is recognised by what
 * the kernel has put there: the number of arguments, and pointers to them further up.
 */
STEP_INLINE bool is_start_of_stack(struct unwind_memory *memory, __u64 sp)
{
	__u64 count, first;

	return unwind_read_rare(memory, sp, &count) && count - 1 < MOST_ARGUMENTS &&
	       unwind_read_rare(memory, sp + 8, &first) &&
	       first - (sp + 8 * count) < LARGEST_ARGUMENTS &&
	       unwind_read_rare(memory, sp + 8 + 8 * count, &first) && !first;
}

/* The step for a rule without flags, once its CFA is known. It takes one read. */
STEP_INLINE enum stack_end unwind_plain(struct unwind_state *state, const struct unwind_rule *rule,
					struct unwind_memory *memory, __u64 cfa)
{
	__u64 far = (__u64)(rule->rare_slots & LINK_FAR) * FAR_STEP, origin = cfa - far, address;
	enum stack_end end;

	if (state->sp_is_guess)
		origin = origin_by_record(state, rule, memory, origin);
	if (origin + far <= state->regs[DWARF_SP])
		return STACK_BAD_FRAME;
	if (!unwind_read(memory, origin - 8 + rule->ra_offset, &address))
		return STACK_UNREADABLE;
	if (!(address & ~state->signature_mask))
		return is_start_of_stack(memory, origin + far) ? STACK_WHOLE : STACK_BAD_FRAME;
	end = unwind_return(state, rule, origin, address);
	state->regs[DWARF_SP] += far;
	return end;
}

/* The step for all other rules that stay within ordinary frames. `cfa` is the rule's address. */
STEP_INLINE enum stack_end unwind_unusual(struct unwind_state *state,
					  const struct unwind_rule *rule,
					  struct unwind_memory *memory, __u64 cfa)
{
	__u16 link = rule->rare_slots;
	__s64 ra_offset = rule->ra_offset;
	__u64 address, other = 0;
	enum stack_end end;

	if (rule->kind == RULE_CLONE && unwind_register(state, memory, DWARF_X0, &other) && !other)
		return STACK_WHOLE;
	if (rule->kind == RULE_DEREF) {
		if (!unwind_read_rare(memory, cfa, &cfa))
			return STACK_UNREADABLE;
		cfa += rule->cfa_addend;
		ra_offset = 0;
	}
	if (!(rule->flags & RULE_SWITCHES_STACK) && cfa < state->regs[DWARF_SP])
		return STACK_BAD_FRAME;
	if (rule->flags & RULE_RA_IN_OTHER) {
		if (!unwind_register(state, memory, rule->other_register, &address))
			return STACK_NO_RULE;
	} else if (!unwind_read_rare(memory, cfa - 8 + ra_offset, &address)) {
		return STACK_UNREADABLE;
	}
	if (link & LINK_IN_REGISTER && !unwind_register(state, memory, link, &other))
		link = 0;
	end = unwind_return(state, rule, cfa, address);
	if (link & LINK_BELOW_CFA) {
		unwind_note_saved(state, DWARF_LR, cfa - (link & LINK_NUMBER));
	} else if (link & LINK_IN_REGISTER) {
		state->regs[DWARF_LR] = other;
		state->known |= 1U << DWARF_LR;
		state->saved &= ~(1U << DWARF_LR);
	}
	state->pc += !!(rule->flags & RULE_INTERRUPTS);
	return end;
}

/*
 * Leaves Go's system stack for the goroutine that the thread works for. Go code keeps a g in x28,
 * every g points to its thread's m, and the m has that goroutine at the offset cfa_addend.
 *
 * cfa_offset is the size of the frame that switched stacks, which starts with its return address.
 * If it is 0, that frame will never be returned to, and its caller has no frame yet. The thread may
 * then have no goroutine any more, which makes this a root.
 */
STEP_INLINE enum stack_end unwind_go_switch(struct unwind_state *state,
					    const struct unwind_rule *rule,
					    struct unwind_memory *memory)
{
	__u64 g, m, sp, address;
	enum stack_end end;

	state->known |= 1U << DWARF_X28;
	if (!unwind_register(state, memory, DWARF_X28, &g) ||
	    !unwind_read_rare(memory, g + GO_G_M, &m) ||
	    !unwind_read_rare(memory, m + rule->cfa_addend, &g))
		return STACK_UNREADABLE;
	if (!g)
		return rule->cfa_offset ? STACK_BAD_FRAME : STACK_WHOLE;
	if (!unwind_read_rare(memory, g + GO_G_SAVED_SP, &sp) ||
	    !unwind_read_rare(memory, rule->cfa_offset ? sp : g + GO_G_SAVED_PC, &address))
		return STACK_UNREADABLE;
	end = unwind_return(state, rule, sp + rule->cfa_offset, address);
	if (!rule->cfa_offset)
		unwind_note_saved(state, DWARF_LR, g + (rule->rare_slots & LINK_NUMBER));
	return end;
}

/*
 * Leaves C code for the Go code that called it. Go has left two words at `saved`: its g, and the
 * distance from the top of the goroutine's stack. A call from the system stack leaves 0 and an sp.
 */
STEP_INLINE enum stack_end unwind_go_calls_c(struct unwind_state *state,
					     const struct unwind_rule *rule,
					     struct unwind_memory *memory, __u64 saved)
{
	__u64 depth, g, top = 0, sp, address;

	if (!unwind_read_rare(memory, saved, &g) || !unwind_read_rare(memory, saved + 8, &depth) ||
	    (g && !unwind_read_rare(memory, g + GO_G_STACK_TOP, &top)))
		return STACK_UNREADABLE;
	sp = g ? top - depth : depth;
	if (!unwind_read_rare(memory, sp, &address))
		return STACK_UNREADABLE;
	return unwind_return(state, rule, sp + rule->cfa_addend, address);
}

/* Moves `state` from a frame to its caller. Gives STACK_CONTINUES, or why the stack ends here. */
STEP_INLINE enum stack_end unwind_step(struct unwind_state *state, const struct unwind_rule *rule,
				       struct unwind_memory *memory)
{
	__u64 base;

	if (rule->kind == RULE_ROOT)
		return STACK_WHOLE;
	if (rule->flags & RULE_CALLEES_KEEP)
		state->known |= 1U << rule->other_register % DWARF_REGISTERS;
	if (rule->kind == RULE_STOP || !(state->known >> rule->cfa_register % DWARF_REGISTERS & 1))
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

/* No rule asks for a register that a step does not follow, so a walk is never made twice. */
STEP_INLINE void unwind_restore_rare(struct unwind_state *state __attribute__((unused)),
				     const struct unwind_rule *rule __attribute__((unused)),
				     __u32 known __attribute__((unused)))
{
}

STEP_INLINE bool rule_needs_rare(const struct unwind_rule *rule __attribute__((unused)))
{
	return false;
}
