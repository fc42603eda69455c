/*
 * Which runtime a process has. ktally's programs are compiled once with no walker, and once more
 * for each runtime. The first set takes every event, and hands those of an interpreter over.
 */
#pragma once

#include "bpf/compat.h"
#include "bpf/script_types.h"

#define PROGRAM_SLOTS 256
#define GUESS_BITS 24 /* the kind, the slot and the source of the bias */

/* By pid. User space keeps it up. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_INTERPRETERS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32);
	__type(value, struct script_process);
} interpreters SEC(".maps");

/* Executables that have run an interpreter: a hash of the file, with a guess in its lowest bits. */
ARRAY_MAP(programs, __u64, PROGRAM_SLOTS, 0);

static __always_inline __u32 guess_make(__u8 kind, __u8 slot, __u8 bias_source)
{
	return kind | slot << 8 | bias_source << 16;
}

static __always_inline __u64 program_key(struct task_struct *task)
{
	const struct inode *inode = KERNEL_READ(task, mm, exe_file, f_inode);
	__u64 hash = hash_add(
		hash_add((__u64)KERNEL_READ(inode, i_sb, s_dev), KERNEL_READ(inode, i_ino)),
		KERNEL_READ(inode, i_size));

	return hash >> GUESS_BITS << GUESS_BITS;
}

/*
 * A process that lives for milliseconds may be gone before user space has heard of it, so it is
 * taken to run what the last one with its executable did. User space checks that guess later.
 * Gives 0 if there is none.
 */
static __always_inline __u32 program_guess(struct task_struct *task)
{
	__u64 key = program_key(task);
	const __u64 *known = array_at(&programs, key >> 32 & (PROGRAM_SLOTS - 1));
	__u64 guess = known ? *known ^ key : 0;

	return guess >> GUESS_BITS ? 0 : guess;
}

/* Writes only if something changes, because all CPUs read these words. */
static __always_inline void program_remember(struct task_struct *task, __u32 guess)
{
	__u64 key = program_key(task);
	__u64 *known = array_at(&programs, key >> 32 & (PROGRAM_SLOTS - 1));

	if (known && *known != (key | guess))
		*known = key | guess;
}

/* The row of the runtime whose programs are to take the task's samples; or 0 for the first set. */
static __always_inline __u32 task_runtime(struct task_struct *task, __u32 pid)
{
	const struct script_process *told;
	__u8 kind;

	if (!control.walkers)
		return 0;
	told = bpf_map_lookup_elem(&interpreters, &pid);
	kind = told ? told->kind : program_guess(task);
	return control.walkers >> (kind & MAX_RUNTIME_KINDS) & 1 ? kind : 0;
}

#ifdef WITH_SCRIPTS

#define HAND_OVER(ctx, successors, task, pid) ((void)0)

#else

/* By a runtime's row: the same program with its walker. */
#define SUCCESSORS(name)                                                                           \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                             \
		__uint(max_entries, MAX_RUNTIME_KINDS + 1);                                        \
		__type(key, __u32);                                                                \
		__type(value, __u32);                                                              \
	} name SEC(".maps")

SUCCESSORS(next_sample);
SUCCESSORS(next_tracepoint);
SUCCESSORS(next_uprobe);
SUCCESSORS(next_switch);

#ifdef BASELINE
#define HAND_OVER(ctx, successors, task, pid) ((void)0) /* entries.h has done it */
#else
/* Does not return if there is a successor. So loading one needs no event to be detached. */
#define HAND_OVER(ctx, successors, task, pid)                                                      \
	do {                                                                                       \
		if (control.walkers)                                                               \
			bpf_tail_call(ctx, &(successors), task_runtime(task, pid));                \
	} while (0)
#endif

#endif
