/* What the BPF programs know about x86-64, besides the step function. */
#pragma once

#include <asm/ptrace.h>

#include "bpf/maps.h"

#define USER_64_BIT_CS 0x33
#define GO_SMALLEST_STACK 2048
#define RED_ZONE 128 /* below the stack pointer, and still in use */

static __always_inline bool regs_in_user_mode(const struct pt_regs *regs)
{
	return regs->cs & 3;
}

/* As they were when the task last entered the kernel. */
static __always_inline const struct pt_regs *task_user_regs(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline __u64 task_mmap_flags(struct task_struct *task)
{
	return task_user_regs(task)->r10;
}

/* C libraries keep a thread's control block just above its stack. */
static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* Where in the kernel a task that is switched out will go on. */
static __always_inline __u64 task_resume_address(struct task_struct *task)
{
	const struct inactive_task_frame *frame = (const void *)task->thread.sp;

	return BPF_CORE_READ(frame, ret_addr);
}

/* Go keeps a goroutine in r14, which starts with its stack's bounds. Gives the top, or 0. */
static __always_inline __u64 current_goroutine_top(const struct unwind_state *state)
{
	__u64 bounds[2], size;

	bpf_probe_read_user(bounds, sizeof(bounds), (void *)state->regs[DWARF_R14]);
	size = bounds[1] - bounds[0];
	if (state->regs[DWARF_SP] - bounds[0] >= size || size & (size - 1) ||
	    bounds[1] % GO_SMALLEST_STACK)
		return 0;
	return bounds[1];
}

/* Returns whether the task runs 64-bit code, which is all that the tables describe. */
static __always_inline bool state_from_task(struct unwind_state *state, struct task_struct *task)
{
	const struct pt_regs *regs = task_user_regs(task);

	__builtin_memset(state, 0, sizeof(*state));
	state->pc = regs->rip;
	state->known = (1U << DWARF_REGISTERS) - 1;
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
