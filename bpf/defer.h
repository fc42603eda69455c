/* Handing an unfinished walk to user space, with the memory that copy_choose() has chosen. */
#pragma once

#include "bpf/copy.h"

static __always_inline __u64 ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* For a record that can wait, unless the ring is filling up. */
static __always_inline __u64 lazy_wakeup(__u64 used)
{
	return used > config.ring_bytes / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* The sooner user space sees a deferred sample, the sooner BPF has its tables. */
static __always_inline __u64 deferred_wakeup(void)
{
	return control.napping ? lazy_wakeup(ring_used()) : BPF_RB_FORCE_WAKEUP;
}

#ifndef BASELINE

static __always_inline __u64 room_for(__u64 size)
{
	return size;
}

/* `head` is the size of the stack record with its frames, and `room` that of the whole. */
static __always_inline bool deferred_send(struct scratch *scratch, struct task_struct *task,
					  bool current, __u64 head, __u64 room)
{
	struct bpf_dynptr record;

	if (bpf_ringbuf_reserve_dynptr(&ring, room, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return false;
	}
	scratch->record.header.type = RECORD_DEFERRED;
	bpf_dynptr_write(&record, 0, &scratch->record, head, 0);
	bpf_dynptr_write(&record, head, &scratch->walk, sizeof(scratch->walk), 0);
	head += sizeof(scratch->walk);
	for (__u32 at = 0; at < MAX_STACK_COPY; at += STACK_CHUNK) {
		void *chunk = bpf_dynptr_data(&record, head + at, STACK_CHUNK);

		/* A chunk that is not in memory becomes zeroes, which end a walk that needs it. */
		if (!chunk)
			break;
		task_read(task, current, chunk, STACK_CHUNK, copy_source(&scratch->walk, at));
	}
	bpf_ringbuf_submit_dynptr(&record, deferred_wakeup());
	return true;
}

#else

/* Without dynptrs, the verifier must know a record's size. So there are a few, and it tries each.
 */
#define SMALLEST_ROOM (4 << 10)
#define LARGEST_ROOM (MAX_STACK_COPY + (16 << 10))
_Static_assert(sizeof(struct stack_record) + MAX_USER_FRAMES * 8 + sizeof(struct deferred_walk) <=
		       LARGEST_ROOM - MAX_STACK_COPY,
	       "every record fits");

static __always_inline __u64 room_for(__u64 size)
{
#pragma nounroll
	for (__u64 room = SMALLEST_ROOM; room < MAX_STACK_COPY; room *= 2) {
		barrier_var(room);
		if (size <= room)
			return room;
	}
	return LARGEST_ROOM;
}

SUBPROGRAM(int, deferred_write, struct scratch *, scratch, __u64, head, __u64, room, __u64,
	   copy_size)
{
	__u64 copy_start;
	__u8 *record;

	room = room_for(room);
	if (!scratch || head > sizeof(scratch->record) + sizeof(scratch->frames) ||
	    head > room - sizeof(scratch->walk))
		return false;
	record = bpf_ringbuf_reserve(&ring, room, 0);
	if (!record)
		return false;
	bpf_probe_read_kernel(record, head, &scratch->record);
	bpf_probe_read_kernel(record + head, sizeof(scratch->walk), &scratch->walk);
	copy_start = head + sizeof(scratch->walk);
#pragma nounroll
	for (__u64 at = 0; at < room && at < copy_size; at += STACK_CHUNK) {
		__u64 source = copy_source(&scratch->walk, at), place = copy_start + at;

		barrier_var(place);
		if (place > room - STACK_CHUNK)
			break;
		bpf_probe_read_user(record + place, STACK_CHUNK, (void *)source);
	}
	bpf_ringbuf_submit(record, deferred_wakeup());
	return true;
}

static __always_inline bool deferred_send(struct scratch *scratch,
					  struct task_struct *task __attribute__((unused)),
					  bool current, __u64 head, __u64 room)
{
	scratch->record.header.type = current ? RECORD_DEFERRED : RECORD_UNCOPIED;
	return current ? deferred_write(scratch, head, room, scratch->walk.copy_size)
		       : deferred_write(scratch, head, head + sizeof(scratch->walk), 0);
}

#endif

/* Gives an id that is the walk's own, or 0 if the ring has no room. */
static __always_inline __u64 stack_defer(struct scratch *scratch, struct task_struct *task,
					 bool current)
{
	__u64 depth = scratch->record.depth, size = scratch->walk.copy_size;
	__u64 used = ring_used(), head, room;

	scratch->refusal = LOSS_RING_FULL;
	if (depth >= MAX_USER_FRAMES)
		return 0;
	head = sizeof(scratch->record) + depth * 8;
	room = room_for(head + sizeof(scratch->walk) + size);
	/* The ring's last quarter is kept for small records. Without those, samples are lost. */
	if (used + room - head - sizeof(scratch->walk) > config.ring_bytes / 4 * 3)
		return 0;
	scratch->record.id =
		hash_add(hash_add(scratch->hash, scratch->record.header.time), scratch->key.tid) |
		1;
	if (deferred_send(scratch, task, current, head, room))
		return scratch->record.id;
	scratch->refusal = ring_refusal_cause(config.ring_bytes, used, ring_used(), room);
	return 0;
}
