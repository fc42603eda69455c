/* What uprobes need beyond other events: turns that survive preemption, and the heap's messages. */
#pragma once

#include "bpf/counts.h"

#ifdef BASELINE

/* Those kernels do not preempt a uprobe's program. */
#define uprobe_turn_begin turn_begin

#else

/* Gives the slot that it has made odd, or 0. Each CPU has one for uprobes, and all share the rest.
 */
__noinline __u32 uprobe_claim_slot(void)
{
#pragma nounroll
	for (__u32 i = 0; i <= MAX_SHARED_SLOTS; i++) {
		__u32 slot = i ? 2 * config.cpu_count + i - 1
			       : config.cpu_count + bpf_get_smp_processor_id();
		struct cpu_state *state = array_at(&cpus, slot);
		__u64 even;

		if (!state)
			break;
		even = state->sequence & ~1ULL;
		if (__sync_val_compare_and_swap(&state->sequence, even, even + 1) == even)
			return slot;
	}
	return 0;
}

/*
 * A uprobe's program can be preempted. With its CPU's own scratch memory, it would then cost every
 * sample on that CPU until it ran again.
 */
static __always_inline bool uprobe_turn_begin(struct turn *turn, __u32 sampler)
{
	__u32 slot = uprobe_claim_slot();

	if (!slot)
		return turn_refuse(sampler);
	return turn_find(turn, slot) && turn_open(turn, slot);
}

#endif

/* Passes on a message of the allocation sampler that has no stack. */
__noinline int heap_forward(__u32 pid, __u32 message, __u64 block, __u64 size)
{
	struct heap_record record = {
		.header = { RECORD_HEAP, control.generation, bpf_ktime_get_ns() },
		.pid = pid,
		.message = message,
		.block = block,
		.size = size,
	};
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (cpu && record.header.generation &&
	    bpf_ringbuf_output(&ring, &record, sizeof(record), lazy_wakeup(ring_used())))
		__sync_fetch_and_add(&cpu->lost_frees, 1);
	return 0;
}
