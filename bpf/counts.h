/* Counting samples, so that each one taken is either recorded or lost for a known cause. */
#pragma once

#include "bpf/stacks.h"

/* This CPU's state while a program runs. */
struct turn {
	struct cpu_state *cpu;
	struct scratch *scratch;
};

static __always_inline void count_loss(struct cpu_state *cpu, __u32 generation, __u32 sampler,
				       enum loss_cause cause)
{
	struct cpu_counters *counters = &cpu->counters[generation & 1];

	__sync_fetch_and_add(&counters->taken, 1);
	__sync_fetch_and_add(&counters->lost[sampler % MAX_SAMPLERS][cause], 1);
}

static __always_inline void turn_end(const struct turn *turn)
{
	turn->cpu->busy_ns += bpf_ktime_get_ns() - turn->scratch->record.header.time;
	__sync_fetch_and_add(&turn->cpu->sequence, 1);
}

/*
 * Claims this CPU's scratch memory. User space changes the generation and then waits for each odd
 * sequence to move on, after which nothing writes to the old generation's buffers.
 */
static __always_inline bool turn_begin(struct turn *turn, __u32 sampler)
{
	__u32 cpu = bpf_get_smp_processor_id(), generation;

	turn->cpu = array_at(&cpus, cpu);
	turn->scratch = array_at(&scratches, cpu);
	if (!turn->cpu || !turn->scratch)
		return false;
	if (turn->cpu->sequence & 1) {
		generation = control.generation;
		if (generation)
			count_loss(turn->cpu, generation, sampler, LOSS_NESTED);
		return false;
	}
	/* A locked add, so that the generation is read after it. */
	__sync_fetch_and_add(&turn->cpu->sequence, 1);
	generation = control.generation;
	if (!generation) {
		__sync_fetch_and_add(&turn->cpu->sequence, 1);
		return false;
	}
	turn->scratch->record.header.generation = generation;
	turn->scratch->record.header.time = bpf_ktime_get_ns();
	return true;
}

static __always_inline void turn_lose(const struct turn *turn, enum loss_cause cause)
{
	count_loss(turn->cpu, turn->scratch->record.header.generation, turn->scratch->key.sampler,
		   cause);
}

static __always_inline bool count_in_ring(const struct scratch *scratch, __u64 weight)
{
	struct sample_record record = {
		.header = scratch->record.header,
		.key = scratch->key,
		.weight = weight,
		.cpu = bpf_get_smp_processor_id(),
	};

	record.header.type = RECORD_SAMPLE;
	return ring_send(&record, sizeof(record));
}

static __always_inline bool count_in_map(const struct turn *turn, void *map, __u64 weight)
{
	struct record_header header = turn->scratch->record.header;
	struct count_value first = { .count = 1, .weight = weight, .time = header.time };
	struct count_value *value =
		turn->scratch->new_stack ? NULL : bpf_map_lookup_elem(map, &turn->scratch->key);

	/* A key names a thread, which is on one CPU at a time: no two CPUs contend for an entry. */
	if (value) {
		__sync_fetch_and_add(&value->count, 1);
		__sync_fetch_and_add(&value->weight, weight);
		return true;
	}
	if (bpf_map_update_elem(map, &turn->scratch->key, &first, BPF_NOEXIST))
		return false;
	if (++turn->cpu->counters[header.generation & 1].new_keys == config.drain_keys) {
		header.type = RECORD_DRAIN;
		bpf_ringbuf_output(&ring, &header, sizeof(header), BPF_RB_FORCE_WAKEUP);
	}
	return true;
}

/* Records the sample whose key is in scratch. One that the map cannot take tries the ring. */
static __always_inline void count_sample(const struct turn *turn, __u64 weight, bool alone)
{
	__u32 generation = turn->scratch->record.header.generation;
	bool counted = !alone && (generation & 1 ? count_in_map(turn, &odd_counts, weight)
						 : count_in_map(turn, &even_counts, weight));

	if (counted || count_in_ring(turn->scratch, weight))
		__sync_fetch_and_add(&turn->cpu->counters[generation & 1].taken, 1);
	else
		turn_lose(turn, alone ? LOSS_RING_FULL : LOSS_MAP_FULL);
}
