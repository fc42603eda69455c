/*
 * Where the C libraries keep a thread's own variables on arm64. The control block ends at the
 * thread pointer, and the variables follow it.
 */
#pragma once

#include "bpf/arch/arm64/task.h"

/* Offsets in glibc's control block, whose size differs between releases. */
#define GLIBC_ROBUST_LIST 0xe0
#define GLIBC_KEYS 0x110

#define MUSL_BLOCK_SIZE 200
#define MUSL_KEYS_POINTER 112

#define RESERVED_AFTER_POINTER 16

/* glibc tells the kernel of a list in each control block. musl does so only once it needs one. */
static __always_inline bool task_has_glibc(struct task_struct *task)
{
	__u64 list = task_robust_list(task);

	return list && task_thread_pointer(task) - list > MUSL_BLOCK_SIZE;
}

/* What pthread_self() gives. */
static __always_inline __u64 task_pthread(struct task_struct *task)
{
	return task_has_glibc(task) ? task_robust_list(task) - GLIBC_ROBUST_LIST
				    : task_thread_pointer(task) - MUSL_BLOCK_SIZE;
}

/* The address of the pointer to the list of each module's thread-local block. */
static __always_inline __u64 task_modules_pointer(struct task_struct *task)
{
	return task_thread_pointer(task) - (task_has_glibc(task) ? 0 : 8);
}

/* The executable's own thread-local block, given the size and the alignment of its PT_TLS. */
static __always_inline __u64 task_program_block(struct task_struct *task,
						__u64 size __attribute__((unused)), __u64 alignment)
{
	return task_thread_pointer(task) +
	       (alignment > RESERVED_AFTER_POINTER ? alignment : RESERVED_AFTER_POINTER);
}
