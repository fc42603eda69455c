/* Gives each stack an id, and tells user space which frames the id stands for. */
#pragma once

#include "bpf/defer.h"
#include "bpf/scripts.h"
#include "bpf/task.h"
#include "bpf/walk.h"

#define MAX_TRACER_FRAMES 7
#define RING_ATTEMPTS 3
/* An address this near to scheduler_address is in __schedule(): tracing code is megabytes away. */
#define SCHEDULER_REACH (32 << 10)
_Static_assert(MAX_USER_FRAMES >= 2 * MAX_KERNEL_FRAMES + MAX_TRACER_FRAMES, "room for a copy");

/* Where a sample is taken. */
enum origin {
	ORIGIN_USER,
	ORIGIN_KERNEL,
	ORIGIN_SWITCH, /* the kernel stack begins with the frames that led to this program */
};

/*
 * Waking the reader costs more than a sample does, so most records wait for the next drain.
 * In an NMI the kernel gives up if another CPU holds the ring's lock, so this tries a few times.
 */
static __always_inline bool ring_send(struct scratch *scratch, void *record, __u64 size, __u64 used)
{
	__u64 flags = lazy_wakeup(used);

#pragma nounroll
	for (int attempt = 0; attempt < RING_ATTEMPTS; attempt++) {
		if (!bpf_ringbuf_output(&ring, record, size, flags))
			return true;
	}
	scratch->refusal = ring_refusal_cause(config.ring_bytes, used, ring_used(), size);
	return false;
}

static __always_inline void sample_record_fill(struct scratch *scratch, enum record_type type,
					       __u64 weight)
{
	struct sample_record *record = &scratch->sample;

	record->header = scratch->record.header;
	record->header.type = type;
	record->key = scratch->key;
	record->weight = weight;
	record->cpu = bpf_get_smp_processor_id();
}

/*
 * Most stacks never get a second sample. So while the ring has room to spare, the first goes along
 * if its `weight` is known. That costs both sides far less than an entry in a count map.
 *
 * A function of its own: inlined, the size is spilled, and Linux 6.1 then forgets its bound.
 */
SUBPROGRAM(int, stack_send, struct scratch *, scratch, __u64, weight)
{
	__u64 used = ring_used(), lead = 0, depth;

	if (!scratch)
		return false;
	if (weight && used < config.ring_bytes / 4) {
		sample_record_fill(scratch, RECORD_FIRST_SAMPLE, weight);
		scratch->sample.key.user_stack = scratch->record.id;
		scratch->sample_sent = true;
		lead = sizeof(scratch->sample);
	}
	depth = scratch->record.depth;
	barrier_var(depth);
	return depth <= MAX_USER_FRAMES &&
	       ring_send(scratch,
			 (void *)scratch + (__builtin_offsetof(struct scratch, record) - lead),
			 lead + sizeof(scratch->record) + depth * 8, used);
}

/*
 * Gives the id of the stack in `scratch`, or 0 if the ring is full. Its frames are sent to user
 * space unless they have already been sent in this generation.
 */
static __always_inline __u64 stack_define(struct scratch *scratch, enum record_type type,
					  __u64 weight)
{
	__u64 id = hash_add(scratch->hash, scratch->record.end) | 1;
	__u64 mark = id + scratch->record.header.generation;
	__u64 *seen = array_at(&stack_ids, id >> 32 & config.seen_mask);

	if (!seen)
		return 0;
	if (*seen == mark)
		return id;
	scratch->record.header.type = type;
	scratch->record.id = id;
	if (!stack_send(scratch, weight))
		return 0;
	*seen = mark;
	return id;
}

/* Takes over the `size` bytes of frames that one of the kernel's own unwinders has written. */
SUBPROGRAM(int, stack_adopt, struct scratch *, scratch, long, size)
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
SUBPROGRAM(long, stack_drop_tracer, struct scratch *, scratch, long, size)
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
	/* This moves the frames down. Two copies are far less work for the verifier than a loop. */
	if ((__u64)size <= MAX_KERNEL_FRAMES * 8) {
		__u64 *spare = scratch->frames + MAX_KERNEL_FRAMES + MAX_TRACER_FRAMES;

		bpf_probe_read_kernel(spare, size, scratch->frames + skip);
		bpf_probe_read_kernel(scratch->frames, size, spare);
	}
	return size;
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
	scratch->sample_sent = false;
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
	scratch->key.kernel_stack = stack_define(scratch, RECORD_KERNEL_STACK, 0);
	return scratch->key.kernel_stack;
}

static __always_inline void user_stack_begin(struct scratch *scratch, struct task_struct *task)
{
	scratch->record.epoch = task_epoch(task, scratch->key.pid, scratch->record.identity);
	scratch->record.depth = 0;
	scratch->record.script_id = 0;
	scratch->record.stretch_depth = 0;
	scratch->walk.bridge_count = 0;
	scratch->walk.stack_top = scratch->hole.size = 0;
	scratch->hash = scratch->record.epoch;
}

/* Makes the state's pc the whole stack. */
static __always_inline void user_stack_leaf(struct scratch *scratch)
{
	scratch->frames[0] = scratch->walk.state.pc;
	stack_adopt(scratch, 8);
}

SUBPROGRAM(int, copy_choose_current, struct scratch *, scratch)
{
	if (scratch)
		copy_choose(scratch, bpf_get_current_task_btf(), true);
	return 0;
}

/* Leaves the rest of the walk to user space. If that fails, it gives 0, and cuts the stack here. */
SUBPROGRAM(__u64, user_stack_defer, struct scratch *, scratch)
{
	__u64 id;

	if (!scratch)
		return 0;
	copy_choose_current(scratch);
	id = stack_defer(scratch, bpf_get_current_task_btf(), true);
	if (id)
		return id;
	scratch->record.end =
		scratch->refusal == LOSS_RING_BUSY ? STACK_RING_BUSY : STACK_RING_FULL;
	if (!scratch->record.depth)
		user_stack_leaf(scratch);
	return 0;
}

/*
 * Sets the key's stacks for the current task. Gives false if the ring is full. `weight` is that of
 * the sample, or 0 if it is not known yet.
 */
static __always_inline bool sample_stacks(void *ctx, struct scratch *scratch,
					  struct task_struct *task, enum origin origin,
					  __u64 weight)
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
		state_correct_pc(&scratch->walk.state, task);
		walk_with_scripts(scratch);
		if (scratch->record.end == STACK_CONTINUES)
			scratch->key.user_stack = user_stack_defer(scratch);
	} else {
		stack_adopt(scratch, bpf_get_stack(ctx, scratch->frames, room, BPF_F_USER_STACK));
		if (!scratch->record.depth)
			user_stack_leaf(scratch);
		scratch->record.end = STACK_UNVERIFIED;
		if (native)
			script_stack_add_to_chain(scratch);
	}
	if (!scratch->key.user_stack)
		scratch->key.user_stack = stack_define(scratch, RECORD_USER_STACK, weight);
	return scratch->key.user_stack;
}
