/*
 * Where the C libraries keep a thread's own variables on x86-64. The control block starts at the
 * thread pointer, and the variables lie below it.
 */
#pragma once

#include "bpf/arch/x86_64/task.h"

/* Offsets in the control block. */
#define THREAD_MODULES 8
#define GLIBC_ROBUST_LIST 0x2e0
#define GLIBC_KEYS 0x310
#define MUSL_KEYS_POINTER 0x80

/* glibc tells the kernel of a list in each control block. */
static __always_inline bool task_has_glibc(struct task_struct *task)
{
	return task_robust_list(task) == task_thread_pointer(task) + GLIBC_ROBUST_LIST;
}

/* What pthread_self() gives. */
static __always_inline __u64 task_pthread(struct task_struct *task)
{
	return task_thread_pointer(task);
}

/* The address of the pointer to the list of each module's thread-local block. */
static __always_inline __u64 task_modules_pointer(struct task_struct *task)
{
	return task_thread_pointer(task) + THREAD_MODULES;
}

/* The executable's own thread-local block, given the size and the alignment of its PT_TLS. */
static __always_inline __u64 task_program_block(struct task_struct *task, __u64 size,
						__u64 alignment)
{
	return task_thread_pointer(task) - (alignment ? (size + alignment - 1) & -alignment : size);
}
