/*
 * Unwind tables and the state of a walk, as BPF and user space both see them. Nothing here depends
 * on a CPU: registers go by DWARF's numbers, and the folders in arch/ say what those mean.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define MAX_USER_FRAMES 1024
/* Enough for the general registers of every supported CPU. A power of two, to serve as a mask. */
#define MAX_REGISTERS 32
/* Pages have 4, 16 or 64 KB, so whatever lies within an aligned 4 KB lies within one page. */
#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 65536

/* Why a stack ends where it does. Only the first is a root. */
enum stack_end {
	STACK_WHOLE,
	STACK_TOO_DEEP,
	STACK_NO_RULE,	  /* nothing says how to leave this frame */
	STACK_UNREADABLE, /* the stack is paged out, or goes on beyond the copy */
	STACK_BAD_FRAME,  /* a rule led to no caller, or to no code */
	STACK_UNVERIFIED, /* walked by frame pointers alone, which cannot tell a root */
	STACK_RING_FULL,  /* there was no room to hand the walk to user space */
	STACK_QUEUE_FULL, /* there was no room, or no time, for the walk to wait for a table */
	STACK_RING_BUSY,  /* there was room, but the ring's lock was held */
	STACK_END_COUNT,
	STACK_CONTINUES = STACK_END_COUNT,
};

/*
 * The CFA, or canonical frame address, is the caller's stack pointer. A rule finds it from "the
 * address", which is the value of cfa_register plus cfa_offset.
 */
enum rule_kind {
	RULE_STOP,
	RULE_ROOT,
	RULE_OFFSET,	    /* the address is the CFA */
	RULE_FRAME_POINTER, /* the same, but guessed */
	RULE_CLONE,	    /* the same, but a root in the new thread, whose other_register is 0 */
	RULE_DEREF,	    /* the CFA is the word at the address, plus cfa_addend */
	RULE_SIGNAL,	    /* the kernel has saved the interrupted registers at the address */
	RULE_GO_SWITCH,	    /* Go's system stack ends here: go on where the goroutine left off */
	RULE_GO_CALLS_C,    /* the same, but the words at the address say where that was */
	RULE_GENERATED,	    /* only in BPF's cache: see bpf/generated.h */
};

enum rule_flag {
	RULE_INDEXED = 1 << 0,	       /* RULE_DEREF adds 8 times other_register to the address */
	RULE_RA_IN_OTHER = 1 << 1,     /* other_register holds the return address */
	RULE_FP_FROM_OTHER = 1 << 2,   /* fp_offset counts from other_register, not from the CFA */
	RULE_BASE_FROM_OTHER = 1 << 3, /* and so does base_offset */
	RULE_NEEDS_OTHER = (1 << 4) - 1,
	RULE_SWITCHES_STACK = 1 << 4,	 /* the caller's frame may lie at a lower address */
	RULE_ENTERED_BY_RETURN = 1 << 5, /* nothing called it: its start was put on the stack */
	RULE_INTERRUPTS = 1 << 6,	 /* it returns to an instruction that follows no call */
	/* No code that the frame has called writes the registers that this rule needs. */
	RULE_CALLEES_KEEP = 1 << 7,
};

/* In place of the offset of a saved register. No real slot has these offsets. */
#define SAVED_UNCHANGED 0
#define SAVED_UNKNOWN 1

/* How to get from a frame to its caller. */
struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__u8 flags;
	__u8 other_register;
	__s32 cfa_offset;
	union {
		/* How far the return address is from its usual place just below the CFA. */
		__s16 ra_offset;
		/* For RULE_DEREF and the kinds after it, whose return address is in that place. */
		__s16 cfa_addend;
	};
	/*
	 * Where the caller's frame pointer and base pointer are saved, from the CFA; or SAVED_*.
	 * The base pointer is the register that compilers use when one frame pointer is not enough.
	 */
	__s16 fp_offset, base_offset;
	/* The same for the other callee-saved registers, packed as the CPU likes. 0 is unknown. */
	__u16 rare_slots;
};

_Static_assert(sizeof(struct unwind_rule) == 16, "a rule takes one slot of the pool");

#define LARGEST_FIRST_FRAME 64

/*
 * A fiber's first function often has a null return address, which alone proves nothing. It is a
 * root if the walk has used up the very stack that the runtime gave to the fiber. The step that
 * failed may have left `sp` at either end of that function's frame.
 */
static inline bool walk_ends_at_top(enum stack_end end, __u64 sp, __u64 stack_top)
{
	return end == STACK_BAD_FRAME && stack_top && stack_top - sp <= LARGEST_FIRST_FRAME;
}

#define MAX_GENERATED_RULES 8
#define CALL_ALIGNMENT 16 /* of the stack pointer at a call, on every supported CPU */

/*
 * The shapes that a frame of a runtime's generated code may have, most likely first. A walk takes
 * the first rule that returns into the runtime's own binary with an aligned stack, and if none
 * does, frame pointers. The first RULE_STOP ends the list.
 */
struct generated_rules {
	struct unwind_rule items[MAX_GENERATED_RULES];
};

/* Holds from its file offset up to the next row's. */
struct unwind_row {
	__u32 offset;
	__u32 rule; /* an index into the table's rules */
};

/* The registers of one frame. A walk starts with all of them known and none saved. */
struct unwind_state {
	__u64 pc; /* where to look up the rule: within the call, or the interrupted instruction */
	__u64 regs[MAX_REGISTERS];
	__u32 known; /* a bit for each register */
	__u32 saved; /* for these, regs[] has the address of the value */
	/* Only for CPUs that need them. */
	__u64 signature_mask; /* the bits of a return address that may hold a signature */
	bool sp_is_guess;     /* the true stack pointer may be higher */
};

/* Makes `state` that of a caller of which only the stack and frame pointers are known. */
static inline __attribute__((always_inline)) void
unwind_state_set_caller(struct unwind_state *state, __u64 return_address, __u32 sp_register,
			__u64 sp, __u32 fp_register, __u64 fp)
{
	state->pc = return_address - 1;
	state->regs[sp_register] = sp;
	state->regs[fp_register] = fp;
	state->known = 1U << sp_register | 1U << fp_register;
	state->saved = 0;
}

/*
 * A way over frames that only a runtime's walker can step through. They start at about `low` on the
 * stack, and the other fields are the registers of their native caller.
 */
struct unwind_bridge {
	__u64 low, sp, fp;
	__u64 return_address; /* 0 if the caller is unknown */
};

/*
 * The address to record for the frame that `rule` was found for. A caller is recorded as its return
 * address, and readers look one byte before that. A signal handler returns to the very start of its
 * trampoline, so such a frame gets one byte more.
 */
static inline __attribute__((always_inline)) __u64
unwind_frame(const struct unwind_state *state, const struct unwind_rule *rule, bool is_leaf)
{
	return is_leaf ? state->pc : state->pc + 1 + !!(rule->flags & RULE_ENTERED_BY_RETURN);
}
