/* Unwind tables and the state of a walk, as BPF and user space both see them. x86-64. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define MAX_USER_FRAMES 1024

/* DWARF's register numbers. */
enum unwind_register {
	DWARF_AX,
	DWARF_DX,
	DWARF_CX,
	DWARF_BX,
	DWARF_SI,
	DWARF_DI,
	DWARF_BP,
	DWARF_SP,
	DWARF_R8, /* up to r15 */
	DWARF_R14 = 14,
	DWARF_REGISTERS = 16,
};

/* Why a stack ends where it does. Only the first is a root. */
enum stack_end {
	STACK_WHOLE,
	STACK_TOO_DEEP,
	STACK_NO_RULE,	  /* nothing says how to leave this frame */
	STACK_UNREADABLE, /* the stack is paged out, or goes on beyond the copy */
	STACK_BAD_FRAME,  /* a rule led to no caller, or to no code */
	STACK_UNVERIFIED, /* walked by frame pointers alone, which cannot tell a root */
	STACK_RING_FULL,  /* there was no room to hand the walk to user space */
	STACK_END_COUNT,
	STACK_CONTINUES = STACK_END_COUNT,
};

/* The CFA, or canonical frame address, is the caller's stack pointer. */
enum rule_kind {
	RULE_STOP,
	RULE_ROOT,
	RULE_OFFSET,	    /* the CFA is a register plus an offset */
	RULE_FRAME_POINTER, /* the same, but guessed */
	RULE_CLONE,	    /* the same, but a root in the new thread, where rax is 0 */
	RULE_DEREF,	    /* the CFA is the word at that address, plus cfa_addend */
	RULE_SIGNAL,	    /* the kernel's saved context is at that address */
	RULE_GO_SWITCH,	    /* Go's system stack ends here: go on where the goroutine left off */
	RULE_GO_CALLS_C,    /* the same, but that address holds where that was */
};

enum rule_flag {
	RULE_INDEXED = 1 << 0,	     /* RULE_DEREF adds 8 times other_register to the address */
	RULE_RA_IN_OTHER = 1 << 1,   /* other_register holds the return address */
	RULE_BP_FROM_OTHER = 1 << 2, /* bp_offset counts from it, as in a realigned frame */
	RULE_BX_FROM_OTHER = 1 << 3,
	RULE_NEEDS_OTHER = (1 << 4) - 1,
	RULE_SWITCHES_STACK = 1 << 4,	 /* the caller's frame may lie at a lower address */
	RULE_ENTERED_BY_RETURN = 1 << 5, /* nothing called it: its start was put on the stack */
	RULE_INTERRUPTS = 1 << 6,	 /* it returns to an instruction that follows no call */
};

#define SAVED_UNCHANGED 0
#define SAVED_UNKNOWN 1

/* How to get from a frame to its caller. */
struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__u8 flags;
	__u8 other_register;
	__s16 cfa_addend;
	__s16 ra_offset; /* of the return address, from its usual place just below the CFA */
	__s32 cfa_offset;
	__s16 bp_offset, bx_offset; /* where they are saved, from the CFA; or SAVED_* */
};

_Static_assert(sizeof(struct unwind_rule) == 16, "a rule takes one slot of the pool");

/* For code that has no table, or lies before a table's first row. */
#define FRAME_POINTER_RULE                                                                         \
	((struct unwind_rule){ .kind = RULE_FRAME_POINTER,                                         \
			       .cfa_register = DWARF_BP,                                           \
			       .cfa_offset = 16,                                                   \
			       .bp_offset = -16,                                                   \
			       .bx_offset = SAVED_UNKNOWN })

/* Holds from its file offset up to the next row's. */
struct unwind_row {
	__u32 offset;
	__u32 rule; /* an index into the table's rules */
};

/*
 * A walk starts with all registers known and none saved. Its first frame is `pc`; each later one
 * is `pc + 1`, which is what a return address would be. See unwind_frame().
 */
struct unwind_state {
	__u64 pc; /* where to look up the rule: within the call, or the interrupted instruction */
	__u64 regs[DWARF_REGISTERS];
	__u32 known; /* a bit for each register */
	__u32 saved; /* for these, regs[] has the address of the value */
};
