/* Where the kernel keeps a task's registers on x86-64. */
#pragma once

#include <asm/ptrace.h>
#include <asm/unistd_64.h>

#include "bpf/arch/x86_64/registers.h"
#include "bpf/compat.h"

#define STACK_POINTER DWARF_SP
#define FRAME_POINTER DWARF_BP
#define BASE_POINTER DWARF_BX
#define HAS_RARE_REGISTERS true
#define USER_64_BIT_CS 0x33
#define I386_MPROTECT 125
#define I386_MREMAP 163
#define I386_MMAP2 192
#define RED_ZONE 128 /* below the stack pointer, and still in use */
/* Where in its frame Go's callback from C keeps the system stack's previous saved sp. */
#define GO_CALLBACK_SAVED_SP 0

#define UCONTEXT_VECTORS_POINTER 224
#define UCONTEXT_TO_VECTORS 448
#define VECTORS_ALIGNMENT 64

/* The kernel's types, in the manner of vmlinux/kernel.h. libbpf ignores what follows "___". */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	unsigned long sp, fsbase;
};

struct task_struct___x86 {
	struct thread_struct thread;
};

/* What thread.sp points at while a task is switched out. */
struct inactive_task_frame {
	unsigned long ret_addr;
};

#pragma clang attribute pop

static __always_inline bool regs_in_user_mode(const struct pt_regs *regs)
{
	return regs->cs & 3;
}

/* As they were when the task last entered the kernel. */
static __always_inline const struct pt_regs *task_user_regs(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}

/* The system call that the task is in. 32-bit code has other numbers, and other registers. */
static __always_inline struct memory_call task_memory_call(struct task_struct *task)
{
	const struct pt_regs *regs = task_user_regs(task);
	bool native = (__u16)regs->cs == USER_64_BIT_CS;
	struct memory_call call = {
		.start = native ? regs->rdi : (__u32)regs->rbx,
		.old_size = native ? regs->rsi : (__u32)regs->rcx,
		.new_size = native ? regs->rdx : (__u32)regs->rdx,
		.flags = native ? regs->r10 : (__u32)regs->rsi,
		.new_start = native ? regs->r8 : (__u32)regs->rdi,
	};

	if (regs->orig_rax == (native ? __NR_mmap : I386_MMAP2))
		call.name = CALL_MMAP;
	else if (regs->orig_rax == (native ? __NR_mremap : I386_MREMAP))
		call.name = CALL_MREMAP;
	else if (regs->orig_rax == (native ? __NR_mprotect : I386_MPROTECT))
		call.name = CALL_MPROTECT;
	return call;
}

/* C libraries keep a thread's control block just above its stack. */
static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return KERNEL_READ((struct task_struct___x86 *)task, thread.fsbase);
}

/* Where in the kernel a task that is switched out will go on. */
static __always_inline __u64 task_resume_address(struct task_struct *task)
{
	const struct inactive_task_frame *frame =
		(const void *)KERNEL_READ((struct task_struct___x86 *)task, thread.sp);

	return BPF_CORE_READ(frame, ret_addr);
}

/* The first of the `size` bytes of thread-local variables that are nearest the thread pointer. */
static __always_inline __u64 thread_variables(struct task_struct *task, __u32 size)
{
	return task_thread_pointer(task) - size;
}

/* The last of the registers that a call keeps. An interpreter may reserve it for its own use. */
static __always_inline __u64 task_last_saved_register(struct task_struct *task)
{
	return task_user_regs(task)->r15;
}

/* Where Go code keeps the g that runs. */
static __always_inline __u64 state_goroutine(const struct unwind_state *state)
{
	return state->regs[DWARF_R14];
}

/*
 * Looks for a signal frame in the words at `address`, which is a multiple of 64. Gives the address
 * of its ucontext_t, or 0. The kernel puts that at a fixed distance below the vector registers,
 * which are aligned, and makes one of its fields point at them.
 */
static __always_inline __u64 find_signal_context(const __u64 *words, __u32 count, __u64 address)
{
#pragma nounroll
	for (__u32 at = UCONTEXT_VECTORS_POINTER % VECTORS_ALIGNMENT; at < count * 8;
	     at += VECTORS_ALIGNMENT) {
		__u64 context = address + at - UCONTEXT_VECTORS_POINTER;

		if (words[at / 8] == context + UCONTEXT_TO_VECTORS)
			return context;
	}
	return 0;
}

/* Returns whether the task runs 64-bit code, which is all that the tables describe. */
static __always_inline bool state_from_task(struct unwind_state *state, struct task_struct *task)
{
	const struct pt_regs *regs = task_user_regs(task);

	state->pc = regs->rip;
	state->known = (1U << DWARF_REGISTERS) - 1;
	state->saved = 0;
	state->regs[DWARF_AX] = regs->rax;
	state->regs[DWARF_DX] = regs->rdx;
	state->regs[DWARF_CX] = regs->rcx;
	state->regs[DWARF_BX] = regs->rbx;
	state->regs[DWARF_SI] = regs->rsi;
	state->regs[DWARF_DI] = regs->rdi;
	state->regs[DWARF_BP] = regs->rbp;
	state->regs[DWARF_SP] = regs->rsp;
	state->regs[DWARF_R8] = regs->r8;
	state->regs[DWARF_R8 + 1] = regs->r9;
	state->regs[DWARF_R8 + 2] = regs->r10;
	state->regs[DWARF_R8 + 3] = regs->r11;
	state->regs[DWARF_R8 + 4] = regs->r12;
	state->regs[DWARF_R8 + 5] = regs->r13;
	state->regs[DWARF_R8 + 6] = regs->r14;
	state->regs[DWARF_R8 + 7] = regs->r15;
	return (__u16)regs->cs == USER_64_BIT_CS;
}

/* Padding follows the signal trampoline, so the pc within rt_sigreturn is in no other function. */
static __always_inline void state_correct_pc(struct unwind_state *state __attribute__((unused)),
					     struct task_struct *task __attribute__((unused)))
{
}
