/*
 * Reading a thread's own variables, on any CPU and with either C library. A walker has three ways:
 *   a variable of the executable   task_program_block(), plus the variable's offset
 *   a variable of a library        thread_module_block(), plus the variable's offset
 *   a pthread key                  thread_key_value()
 * Each gives 0, or a small number, if the thread has no such thing. See copy.h for `current`.
 */
#pragma once

#include "bpf/copy.h"

#define GLIBC_KEYS_IN_BLOCK 32
#define GLIBC_KEY_SIZE 16 /* a counter, and then the value */
#define GLIBC_MODULE_SIZE 16
#define MAX_PTHREAD_KEYS 1024

/* What pthread_getspecific() gives. */
static __always_inline __u64 thread_key_value(struct task_struct *task, bool current, __u32 key)
{
	__u64 self = task_pthread(task), block = self + GLIBC_KEYS;

	if (key >= MAX_PTHREAD_KEYS)
		return 0;
	if (!task_has_glibc(task))
		return task_word(task, current,
				 task_word(task, current, self + MUSL_KEYS_POINTER) + 8ULL * key);
	/* The first block is followed by pointers to all blocks. */
	if (key >= GLIBC_KEYS_IN_BLOCK)
		block = task_word(task, current,
				  block + (__u64)GLIBC_KEYS_IN_BLOCK * GLIBC_KEY_SIZE +
					  8ULL * (key / GLIBC_KEYS_IN_BLOCK));
	return task_word(task, current,
			 block + (__u64)(key % GLIBC_KEYS_IN_BLOCK) * GLIBC_KEY_SIZE + 8);
}

/* The thread-local block of the module with this number, which the loader chooses from 1 on. */
static __always_inline __u64 thread_module_block(struct task_struct *task, bool current,
						 __u64 module)
{
	__u64 list = task_word(task, current, task_modules_pointer(task));
	__u64 block = task_word(task, current,
				list + module * (task_has_glibc(task) ? GLIBC_MODULE_SIZE : 8));

	/* glibc marks a block that the thread has not used yet with -1. */
	return block == ~0ULL ? 0 : block;
}
