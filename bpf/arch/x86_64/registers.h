/*
 * The registers of x86-64, and its common rules. In a rule, the frame pointer is rbp, the base
 * pointer is rbx, and the rare registers are r12 to r15.
 */
#pragma once

#include "bpf/rows.h"

enum x86_register {
	DWARF_AX,
	DWARF_DX,
	DWARF_CX,
	DWARF_BX,
	DWARF_SI,
	DWARF_DI,
	DWARF_BP,
	DWARF_SP,
	DWARF_R8, /* up to r15 */
	DWARF_R12 = 12,
	DWARF_R14 = 14,
	DWARF_REGISTERS = 16,
};

_Static_assert(DWARF_REGISTERS <= MAX_REGISTERS, "a state holds every register");

/* Where a ucontext_t has the registers of the interrupted code. */
#define UCONTEXT_SP 160
#define UCONTEXT_IP 168

/*
 * rare_slots has four bits for each of r12 to r15, lowest first: one of these, or n if the register
 * is saved n words below the CFA. With RULE_FP_FROM_OTHER the frame has been realigned, and the
 * slots count from two words above the saved rbp, where an ordinary frame has its CFA.
 */
#define RARE_UNKNOWN 0
#define RARE_UNCHANGED 1
#define RARE_LAST_SLOT 15
#define RARE_REGISTERS 4
#define RARE_ALL_UNCHANGED 0x1111
#define RARE_MASK (0xfU << DWARF_R12)
/* The registers that every step follows. */
#define FOLLOWED_MASK (1U << DWARF_SP | 1U << DWARF_BP | 1U << DWARF_BX)

/* At a function's first instruction, and all through one that leaves the stack alone. */
#define ENTRY_RULE                                                                                 \
	((struct unwind_rule){ .kind = RULE_OFFSET,                                                \
			       .cfa_register = DWARF_SP,                                           \
			       .cfa_offset = 8,                                                    \
			       .rare_slots = RARE_ALL_UNCHANGED })

/* For code that has no table. */
#define FRAME_POINTER_RULE                                                                         \
	((struct unwind_rule){ .kind = RULE_FRAME_POINTER,                                         \
			       .cfa_register = DWARF_BP,                                           \
			       .cfa_offset = 16,                                                   \
			       .fp_offset = -16,                                                   \
			       .base_offset = SAVED_UNKNOWN })

/* vfork pops its return address into a register, because the child would overwrite it. */
#define POPPED_RULE(reg)                                                                           \
	((struct unwind_rule){ .kind = RULE_OFFSET,                                                \
			       .cfa_register = DWARF_SP,                                           \
			       .flags = RULE_RA_IN_OTHER,                                          \
			       .other_register = (reg) })

/* For the trampoline that a signal handler returns to. */
#define SIGNAL_RULE                                                                                \
	((struct unwind_rule){                                                                     \
		.kind = RULE_SIGNAL, .cfa_register = DWARF_SP, .flags = RULE_ENTERED_BY_RETURN })

/* A bit for each register that the rule needs and that an ordinary step does not follow. */
static inline __attribute__((always_inline)) __u32
rule_unusual_registers(const struct unwind_rule *rule)
{
	__u32 mask = 1U << rule->cfa_register % DWARF_REGISTERS;

	if (rule->flags & RULE_NEEDS_OTHER)
		mask |= 1U << rule->other_register % DWARF_REGISTERS;
	return rule->kind < RULE_OFFSET ? 0 : mask & ~FOLLOWED_MASK;
}
