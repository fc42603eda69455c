/* Giving stacks their ids, and sending user space what the ids stand for. */
#pragma once

#include "bpf/task.h"
#include "bpf/walk.h"
#include "bpf/x86.h"

/* A stack whose top is further away than this belongs to a coroutine or a signal handler. */
#define FAR_STACK_TOP (16 << 20)
#define FAR_STACK_COPY (32 << 10)
#define MAX_TRACER_FRAMES 7
/* More than the size of __schedule(), whose section lies megabytes from any tracing code. */
#define SCHEDULER_REACH (32 << 10)
_Static_assert(MAX_USER_FRAMES >= 2 * MAX_KERNEL_FRAMES + MAX_TRACER_FRAMES, "room for a copy");

/* Where a sample is taken. */
enum origin {
	ORIGIN_USER,
	ORIGIN_KERNEL,
	ORIGIN_SWITCH, /* the kernel stack begins with the frames that led to this program */
};

/* Waking the reader costs more than a sample does, so most records wait for the next drain. */
static __always_inline bool ring_send(void *record, __u64 size)
{
	bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 8;

	return !bpf_ringbuf_output(&ring, record, size,
				   filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Gives the id of the frames in `scratch`, whose hash it holds; 0 if the ring is full. */
static __always_inline __u64 stack_define(struct scratch *scratch, enum record_type type)
{
	__u64 id = hash_add(scratch->hash, scratch->record.end) | 1;
	__u64 mark = id + scratch->record.header.generation;
	__u64 *seen = array_at(&stack_ids, id >> 32 & config.seen_mask);
	__u64 depth = scratch->record.depth;

	if (!seen || depth > MAX_USER_FRAMES)
		return 0;
	if (*seen == mark)
		return id;
	scratch->record.header.type = type;
	scratch->record.id = id;
	if (!ring_send(&scratch->record, sizeof(scratch->record) + depth * 8))
		return 0;
	*seen = mark;
	scratch->new_stack = true;
	return id;
}

/* Takes over the `size` bytes of frames that one of the kernel's own unwinders has written. */
__noinline int stack_adopt(struct scratch *scratch, long size)
{
	if (!scratch)
		return 0;
	scratch->record.depth = size > 0 ? (__u64)size / 8 : 0;
	for (__u32 i = 0; i < MAX_KERNEL_FRAMES && i < scratch->record.depth; i++)
		scratch->hash = hash_add(scratch->hash, scratch->frames[i]);
	return 0;
}

/*
 * Drops the frames above __schedule(), and gives the size of the rest. Their number depends on how
 * the kernel was compiled, and on whether anything else is attached to the tracepoint.
 */
__noinline long stack_drop_tracer(struct scratch *scratch, long size)
{
	__u64 low = scheduler_address - SCHEDULER_REACH, skip = 0;

	if (!scratch)
		return 0;
	while (scratch->frames[skip] - low > 2 * SCHEDULER_REACH) {
		if (++skip > MAX_TRACER_FRAMES)
			return size;
	}
	if (size <= (long)skip * 8)
		return size;
	size -= (long)skip * 8;
	/* Two copies that do not overlap are far less to verify than a loop. */
	if ((__u64)size <= MAX_KERNEL_FRAMES * 8) {
		__u64 *spare = scratch->frames + MAX_KERNEL_FRAMES + MAX_TRACER_FRAMES;

		bpf_probe_read_kernel(spare, size, scratch->frames + skip);
		bpf_probe_read_kernel(scratch->frames, size, spare);
	}
	return size;
}

/* Chooses the part of the stack that is in use, and gives the size of its copy. */
static __always_inline __u64 stack_extent(struct deferred_walk *walk, struct task_struct *task,
					  bool current)
{
	__u64 goroutine_top = current ? current_goroutine_top(&walk->state) : 0;
	__u64 bottom = (walk->state.regs[DWARF_SP] - RED_ZONE) & ~(__u64)(STACK_CHUNK - 1);
	__u64 main_size = task->mm->start_stack - bottom;
	__u64 thread_size = task_thread_pointer(task) - bottom;
	__u64 size = main_size < thread_size ? main_size : thread_size;

	if (goroutine_top)
		size = goroutine_top - 1 - bottom;
	if (size > FAR_STACK_TOP)
		size = FAR_STACK_COPY;
	size = size < MAX_STACK_COPY ? (size + STACK_CHUNK) & ~(__u64)(STACK_CHUNK - 1)
				     : MAX_STACK_COPY;
	walk->stack_address = bottom;
	walk->stack_size = size;
	return size;
}

/*
 * Hands an unfinished walk to user space, under an id of its own; 0 if the ring has no room.
 * Only a program that may sleep can name a task other than the current one.
 */
static __always_inline __u64 stack_defer(struct scratch *scratch, struct task_struct *task,
					 bool current)
{
	__u64 size = stack_extent(&scratch->walk, task, current);
	__u64 depth = scratch->record.depth, head;
	struct bpf_dynptr record;

	/* The last quarter is for small records, without which samples would be lost. */
	if (depth >= MAX_USER_FRAMES ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + size > config.ring_bytes / 4 * 3)
		return 0;
	head = sizeof(scratch->record) + depth * 8;
	if (bpf_ringbuf_reserve_dynptr(&ring, head + sizeof(scratch->walk) + size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	scratch->record.header.type = RECORD_DEFERRED;
	scratch->record.id =
		hash_add(hash_add(scratch->hash, scratch->record.header.time), scratch->key.tid) |
		1;
	bpf_dynptr_write(&record, 0, &scratch->record, head, 0);
	bpf_dynptr_write(&record, head, &scratch->walk, sizeof(scratch->walk), 0);
	head += sizeof(scratch->walk);
	for (__u32 at = 0; at < MAX_STACK_COPY; at += STACK_CHUNK) {
		void *chunk = bpf_dynptr_data(&record, head + at, STACK_CHUNK);
		const void *from = (void *)scratch->walk.stack_address + at;

		/* A chunk that is not in memory becomes zeroes, which end a walk that needs it. */
		if (!chunk)
			break;
		if (current)
			bpf_probe_read_user(chunk, STACK_CHUNK, from);
		else
			bpf_copy_from_user_task(chunk, STACK_CHUNK, from, task, 0);
	}
	bpf_ringbuf_submit_dynptr(&record, BPF_RB_FORCE_WAKEUP);
	return scratch->record.id;
}

/* Starts the key and the stack record of a sample. */
static __always_inline void sample_begin(struct scratch *scratch, struct task_struct *task,
					 __u32 pid, __u32 sampler, __u64 cgroup)
{
	__u64 identity = task_identity(task);

	scratch->key = (struct count_key){
		.context = task_context(task, identity),
		.cgroup = cgroup,
		.pid = pid,
		.tid = task_tid(task),
		.sampler = sampler,
	};
	scratch->new_stack = false;
	scratch->record.identity = identity;
	scratch->record.cgroup = cgroup;
	scratch->record.pid = pid;
	scratch->record.tid = scratch->key.tid;
}

/* Sets the key's kernel stack from `size` bytes of frames. Gives false if the ring is full. */
static __always_inline bool kernel_stack_finish(struct scratch *scratch, long size,
						enum origin origin)
{
	bool leaf_only = config.unwind == UNWIND_LEAF_ONLY;

	scratch->record.end =
		size == MAX_KERNEL_FRAMES * 8 && !leaf_only ? STACK_TOO_DEEP : STACK_WHOLE;
	if (origin == ORIGIN_SWITCH)
		size = stack_drop_tracer(scratch, size);
	scratch->hash = control.seed;
	stack_adopt(scratch, leaf_only && size > 8 ? 8 : size);
	scratch->key.kernel_stack = stack_define(scratch, RECORD_KERNEL_STACK);
	return scratch->key.kernel_stack;
}

static __always_inline void user_stack_begin(struct scratch *scratch, struct task_struct *task)
{
	scratch->record.epoch = task_epoch(task, scratch->key.pid, scratch->record.identity);
	scratch->record.depth = 0;
	scratch->hash = scratch->record.epoch;
}

/* Makes the state's pc the whole stack. */
static __always_inline void user_stack_leaf(struct scratch *scratch)
{
	scratch->frames[0] = scratch->walk.state.pc;
	stack_adopt(scratch, 8);
}

/* Gives the id of the current task's user stack by its tables; 0 if the ring is full. */
__noinline __u64 user_stack_by_tables(struct scratch *scratch)
{
	__u64 id;

	if (!scratch)
		return 0;
	walk_stack(scratch);
	if (scratch->record.end == STACK_CONTINUES) {
		id = stack_defer(scratch, bpf_get_current_task_btf(), true);
		if (id)
			return id;
		scratch->record.end = STACK_RING_FULL;
		if (!scratch->record.depth)
			user_stack_leaf(scratch);
	}
	return stack_define(scratch, RECORD_USER_STACK);
}

/* Sets the key's stacks for the current task. Gives false if the ring is full. */
static __always_inline bool sample_stacks(void *ctx, struct scratch *scratch,
					  struct task_struct *task, enum origin origin)
{
	__u32 room = config.unwind == UNWIND_LEAF_ONLY ? 8 : MAX_KERNEL_FRAMES * 8;
	__u32 kernel_room = origin == ORIGIN_SWITCH ? MAX_KERNEL_FRAMES * 8 : room;
	bool in_kernel = origin != ORIGIN_USER, native;

	if (in_kernel) {
		if (!kernel_stack_finish(
			    scratch, bpf_get_stack(ctx, scratch->frames, kernel_room, 0), origin))
			return false;
		if (config.unwind == UNWIND_LEAF_ONLY || !task_has_user_code(task))
			return true;
	}
	native = state_from_task(&scratch->walk.state, task);
	/* The workers of io_uring and vhost share a process's memory, but never run its code. */
	if (!scratch->walk.state.pc && in_kernel)
		return true;
	user_stack_begin(scratch, task);
	if (config.unwind == UNWIND_TABLES && native) {
		scratch->key.user_stack = user_stack_by_tables(scratch);
	} else {
		stack_adopt(scratch, bpf_get_stack(ctx, scratch->frames, room, BPF_F_USER_STACK));
		if (!scratch->record.depth)
			user_stack_leaf(scratch);
		scratch->record.end = STACK_UNVERIFIED;
		scratch->key.user_stack = stack_define(scratch, RECORD_USER_STACK);
	}
	return scratch->key.user_stack;
}
