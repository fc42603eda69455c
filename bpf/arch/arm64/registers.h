/*
 * The registers of arm64, and its common rules. In a rule, the frame pointer is x29 and the base
 * pointer is x19. A call leaves its return address in x30, the link register, and not on the stack.
 */
#pragma once

#include "bpf/rows.h"

enum arm64_register {
	DWARF_X0,
	DWARF_X16 = 16, /* linkers use this and the next one for their stubs */
	DWARF_X17,
	DWARF_X19 = 19, /* from here on, a callee has to preserve them */
	DWARF_X28 = 28,
	DWARF_FP,
	DWARF_LR,
	DWARF_SP,
	DWARF_REGISTERS,
};

_Static_assert(DWARF_REGISTERS <= MAX_REGISTERS, "a state holds every register");

#define INSTRUCTION_SIZE 4

/* The kernel's signal frame has a siginfo_t, and then a ucontext_t with the registers. */
#define SIGNAL_FRAME_UCONTEXT 128
#define UCONTEXT_X0 184
#define UCONTEXT_SP 432
#define UCONTEXT_PC 440

/*
 * No rule needs further callee-saved registers, so rare_slots describes the link register instead.
 * A caller's x30 is unknown, except where Go enters a function without a real call.
 */
#define LINK_SIGNED 0x8000	/* the return address may carry a signature in its upper bits */
#define LINK_IN_REGISTER 0x4000 /* the caller's x30 is in the register with this number */
#define LINK_BELOW_CFA 0x2000	/* it is this many bytes below the CFA */
#define LINK_NUMBER 0xff	/* for RULE_GO_SWITCH, the offset of the field in a g that has it */
/*
 * Registers are often saved at the bottom of a frame, which may be too far from the CFA for a
 * rule's offsets. In a rule without flags, those count from this many FAR_STEPs below the CFA.
 */
#define LINK_FAR 0x1fff
#define FAR_STEP (16 << 10)

/* The registers that every step follows. */
#define FOLLOWED_MASK (1U << DWARF_SP | 1U << DWARF_FP | 1U << DWARF_X19)

/* At a function's first instruction, and all through one that calls nothing. */
#define ENTRY_RULE                                                                                 \
	((struct unwind_rule){ .kind = RULE_OFFSET,                                                \
			       .cfa_register = DWARF_SP,                                           \
			       .flags = RULE_RA_IN_OTHER,                                          \
			       .other_register = DWARF_LR })

/* For code that has no table. x29 points to a frame record: the caller's x29, and then x30. */
#define FRAME_POINTER_RULE                                                                         \
	((struct unwind_rule){ .kind = RULE_FRAME_POINTER,                                         \
			       .cfa_register = DWARF_FP,                                           \
			       .cfa_offset = 16,                                                   \
			       .fp_offset = -16,                                                   \
			       .base_offset = SAVED_UNKNOWN,                                       \
			       .rare_slots = LINK_SIGNED })

/* For the trampoline that a signal handler returns to. */
#define SIGNAL_RULE                                                                                \
	((struct unwind_rule){ .kind = RULE_SIGNAL,                                                \
			       .cfa_register = DWARF_SP,                                           \
			       .cfa_offset = SIGNAL_FRAME_UCONTEXT,                                \
			       .flags = RULE_ENTERED_BY_RETURN })

/* Just after the system call that makes a thread, which gives 0 in the new one. */
#define CLONE_RULE                                                                                 \
	((struct unwind_rule){ .kind = RULE_CLONE,                                                 \
			       .cfa_register = DWARF_SP,                                           \
			       .flags = RULE_RA_IN_OTHER,                                          \
			       .other_register = DWARF_LR })
