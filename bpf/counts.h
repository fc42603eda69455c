/* Counting samples, so that each one taken is either recorded or lost for a known cause. */
#pragma once

#include "bpf/stacks.h"

/* A turn is one program's use of this CPU's counters and scratch memory. */
struct turn {
	struct cpu_state *cpu;
	struct scratch *scratch;
};

/*
 * A function of its own: inlined, its last add is merged with that of a recorded sample. A verifier
 * that joins paths then loses the pointer's bounds, and needs a second run that doubles its time.
 */
__noinline int count_loss(__u32 generation, __u32 sampler, __u64 cause)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	struct cpu_counters *counters;

	if (!cpu || cause >= LOSS_CAUSE_COUNT)
		return 0;
	counters = &cpu->counters[generation & 1];
	__sync_fetch_and_add(&counters->taken, 1);
	__sync_fetch_and_add(&counters->lost[sampler % MAX_SAMPLERS][cause], 1);
	return 0;
}

static __always_inline void turn_end(const struct turn *turn)
{
	turn->cpu->busy_ns += bpf_ktime_get_ns() - turn->scratch->record.header.time;
	__sync_fetch_and_add(&turn->cpu->sequence, 1);
}

static __always_inline bool turn_find(struct turn *turn, __u32 slot)
{
	turn->cpu = array_at(&cpus, slot);
	turn->scratch = array_at(&scratches, slot);
	return turn->cpu && turn->scratch;
}

/* For a sample that finds no scratch memory free. Gives false. */
static __always_inline bool turn_refuse(__u32 sampler)
{
	__u32 generation = control.generation;

	if (generation)
		count_loss(generation, sampler, LOSS_NESTED);
	return false;
}

/* The atomic operation that made the sequence number odd was a barrier, so this comes after it. */
static __always_inline bool turn_open(const struct turn *turn, __u32 slot)
{
	__u32 generation = control.generation;

	if (!generation) {
		__sync_fetch_and_add(&turn->cpu->sequence, 1);
		return false;
	}
	turn->scratch->slot = slot;
	turn->scratch->record.header.generation = generation;
	turn->scratch->record.header.time = bpf_ktime_get_ns();
	return true;
}

/*
 * Claims this CPU's scratch memory, and makes the CPU's sequence number odd until turn_end().
 * User space changes the generation and then waits for every odd sequence number to change. After
 * that, no program can still be writing to the old generation's buffers.
 */
static __always_inline bool turn_begin(struct turn *turn, __u32 sampler)
{
	__u32 cpu = bpf_get_smp_processor_id();

	if (!turn_find(turn, cpu))
		return false;
	if (turn->cpu->sequence & 1)
		return turn_refuse(sampler);
	__sync_fetch_and_add(&turn->cpu->sequence, 1);
	return turn_open(turn, cpu);
}

static __always_inline void turn_lose(const struct turn *turn, enum loss_cause cause)
{
	count_loss(turn->scratch->record.header.generation, turn->scratch->key.sampler, cause);
}

/* Counts a sample as lost because the ring did not take one of its records. */
static __always_inline void turn_lose_to_ring(const struct turn *turn)
{
	turn_lose(turn, turn->scratch->refusal == LOSS_RING_BUSY ? LOSS_RING_BUSY : LOSS_RING_FULL);
}

static __always_inline bool count_in_ring(struct scratch *scratch, __u64 weight)
{
	sample_record_fill(scratch, RECORD_SAMPLE, weight);
	return ring_send(scratch, &scratch->sample, sizeof(scratch->sample), ring_used());
}

static __always_inline bool count_in_map(const struct turn *turn, void *map, __u64 weight)
{
	struct scratch *scratch = turn->scratch;
	const struct record_header *header = &scratch->record.header;
	struct count_value *value = bpf_map_lookup_elem(map, &scratch->key);

	/* A key names a thread, which is on one CPU at a time: no two CPUs contend for an entry. */
	if (value) {
		__sync_fetch_and_add(&value->count, 1);
		__sync_fetch_and_add(&value->weight, weight);
		return true;
	}
	scratch->first_count =
		(struct count_value){ .count = 1, .weight = weight, .time = header->time };
	if (bpf_map_update_elem(map, &scratch->key, &scratch->first_count, BPF_NOEXIST))
		return false;
	if (++turn->cpu->counters[header->generation & 1].new_keys == config.drain_keys) {
		scratch->sample.header = *header;
		scratch->sample.header.type = RECORD_DRAIN;
		bpf_ringbuf_output(&ring, &scratch->sample.header, sizeof(*header),
				   BPF_RB_FORCE_WAKEUP);
	}
	return true;
}

/*
 * Records the sample whose key is in scratch memory. It goes through the ring if it has to stay
 * `alone`, with a time of its own, or if the count map is full.
 */
static __always_inline void count_sample(const struct turn *turn, __u64 weight, bool alone)
{
	__u32 generation = turn->scratch->record.header.generation;
	void *map = generation & 1 ? (void *)&odd_counts : &even_counts;

	if (turn->scratch->sample_sent || (!alone && count_in_map(turn, map, weight)) ||
	    count_in_ring(turn->scratch, weight))
		__sync_fetch_and_add(&turn->cpu->counters[generation & 1].taken, 1);
	else if (alone)
		turn_lose_to_ring(turn);
	else
		turn_lose(turn, LOSS_MAP_FULL);
}
