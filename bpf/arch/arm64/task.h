/* Where the kernel keeps a task's registers on arm64. */
#pragma once

#include <asm/ptrace.h>
#include <asm/unistd.h>

#include "bpf/arch/arm64/registers.h"
#include "bpf/compat.h"

#define STACK_POINTER DWARF_SP
#define FRAME_POINTER DWARF_FP
#define BASE_POINTER DWARF_X19
#define HAS_RARE_REGISTERS false
#define ARM32_MPROTECT 125
#define ARM32_MREMAP 163
#define ARM32_MMAP2 192
#define RED_ZONE 16 /* Go saves the caller's x29 just below the stack pointer */
/* Where in its frame Go's callback from C keeps the system stack's previous saved sp. */
#define GO_CALLBACK_SAVED_SP 16

/* The first record after a signal frame's general registers starts with this magic and size. */
#define VECTORS_HEADER (528ULL << 32 | 0x46508001)
#define UCONTEXT_TO_VECTORS 464
#define SIGNAL_TRAMPOLINE 0xd4000001d2801168ULL /* mov x8, #__NR_rt_sigreturn; svc #0 */

/* The kernel's types, in the manner of vmlinux/kernel.h. libbpf ignores what follows "___". */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___entry {
	__u64 orig_x0;
	__s32 syscallno;
};

struct cpu_context {
	unsigned long fp, pc;
};

struct thread_struct {
	struct cpu_context cpu_context;
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct___arm64 {
	struct thread_struct thread;
};

#pragma clang attribute pop

static __always_inline bool regs_in_user_mode(const struct user_pt_regs *regs)
{
	return (regs->pstate & PSR_MODE_MASK) == PSR_MODE_EL0t;
}

/* As they were when the task last entered the kernel. The kernel's pt_regs starts with these. */
static __always_inline const struct user_pt_regs *task_user_regs(struct task_struct *task)
{
	return (const struct user_pt_regs *)bpf_task_pt_regs(task);
}

/* The system call that the task is in. 32-bit code has other numbers. */
static __always_inline struct memory_call task_memory_call(struct task_struct *task)
{
	const struct user_pt_regs *regs = task_user_regs(task);
	const struct pt_regs___entry *entry = (const void *)regs;
	bool native = !(regs->pstate & PSR_MODE32_BIT);
	__u64 mask = native ? ~0ULL : ~0U;
	struct memory_call call = {
		.start = entry->orig_x0 & mask,
		.old_size = regs->regs[1] & mask,
		.new_size = regs->regs[2] & mask,
		.flags = regs->regs[3] & mask,
		.new_start = regs->regs[4] & mask,
	};

	if (entry->syscallno == (native ? __NR3264_mmap : ARM32_MMAP2))
		call.name = CALL_MMAP;
	else if (entry->syscallno == (native ? __NR_mremap : ARM32_MREMAP))
		call.name = CALL_MREMAP;
	else if (entry->syscallno == (native ? __NR_mprotect : ARM32_MPROTECT))
		call.name = CALL_MPROTECT;
	return call;
}

/*
 * C libraries keep a thread's control block just above its stack. A program sets this register
 * without the kernel, which takes note only when it switches tasks. So from an exec up to the next
 * switch, the value is still that of the previous program.
 */
static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return KERNEL_READ((struct task_struct___arm64 *)task, thread.uw.tp_value);
}

/* Where in __schedule() a task that is switched out will go on. */
static __always_inline __u64 task_resume_address(struct task_struct *task)
{
	struct task_struct___arm64 *own = (void *)task;
	__u64 inner = KERNEL_READ(own, thread.cpu_context.pc), outer = 0;
	__u64 record = KERNEL_READ(own, thread.cpu_context.fp);

	/* The saved return address may be signed, so its upper half is taken from the plain one. */
	bpf_probe_read_kernel(&outer, sizeof(outer), (void *)(record + 8));
	return inner + (__s32)(outer - inner);
}

/* The first of the `size` bytes of thread-local variables that are nearest the thread pointer. */
static __always_inline __u64 thread_variables(struct task_struct *task,
					      __u32 size __attribute__((unused)))
{
	return task_thread_pointer(task) + 16;
}

/* The last of the registers that a call keeps. An interpreter may reserve it for its own use. */
static __always_inline __u64 task_last_saved_register(struct task_struct *task)
{
	return task_user_regs(task)->regs[28];
}

/* Where Go code keeps the g that runs. */
static __always_inline __u64 state_goroutine(const struct unwind_state *state)
{
	return state->regs[DWARF_X28];
}

/*
 * Looks for a signal frame in the words at `address`, which is a multiple of 16. Gives the address
 * of its ucontext_t, or 0.
 */
static __always_inline __u64 find_signal_context(const __u64 *words, __u32 count, __u64 address)
{
#pragma nounroll
	for (__u64 i = 0; i < count; i += 2) {
		if (words[i] == VECTORS_HEADER)
			return address + 8 * i - UCONTEXT_TO_VECTORS;
	}
	return 0;
}

/* All the bits above the highest one of `address`. */
static __always_inline __u64 bits_above(__u64 address)
{
	for (int shift = 1; shift < 64; shift *= 2)
		address |= address >> shift;
	return ~address;
}

/* Returns whether the task runs 64-bit code, which is all that the tables describe. */
static __always_inline bool state_from_task(struct unwind_state *state, struct task_struct *task)
{
	const struct user_pt_regs *regs = task_user_regs(task);

	/* x0 to x30 and sp lie in the order of DWARF's numbers. */
	bpf_probe_read_kernel(state->regs, DWARF_REGISTERS * sizeof(__u64), regs);
	state->pc = regs->pc;
	state->known = ~0U;
	state->saved = 0;
	state->sp_is_guess = false;
	/* Kernels give programs 36 to 48 bits of addresses, and the first stack is at their top. */
	state->signature_mask = bits_above(KERNEL_READ(task, mm, start_stack));
	return !(regs->pstate & PSR_MODE32_BIT);
}

/*
 * Within rt_sigreturn the pc is just past the signal trampoline, where another function may start,
 * as in Linux 6.12's vDSO. This puts it back on the system call. The task must be current.
 *
 * Before the kernel has noted the call's number, the sign is that x30 points to the trampoline.
 */
static __always_inline void state_correct_pc(struct unwind_state *state, struct task_struct *task)
{
	const struct pt_regs___entry *entry = (const void *)task_user_regs(task);
	__u64 start = state->pc - 2ULL * INSTRUCTION_SIZE, code;
	__u64 link = state->regs[DWARF_LR] & ~state->signature_mask;

	if ((link == start || entry->syscallno == __NR_rt_sigreturn) &&
	    !bpf_probe_read_user(&code, sizeof(code), (void *)start) && code == SIGNAL_TRAMPOLINE)
		state->pc -= INSTRUCTION_SIZE;
}
