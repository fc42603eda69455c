#include "capture/sizes.h"

#include <unistd.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
/* Assumed for events without a fixed rate. If the real one is higher, drains come early. */
#define GUESSED_RATE 5000
/* Ring space for each sample in a second. When many processes start, all samples are deferred. */
#define RING_BYTES_PER_HZ 2048
/* What a busy CPU allocates in a second, and the most hits that a uprobe lets it have. */
#define GUESSED_HEAP_BYTES (1024 * MIB)
#define MAX_UPROBE_RATE 100000
/* At this many samples a second, a ring of 1 MB has room for 16 KB of stack with each. */
#define LOW_RATE 64
#define AGENT_SHARED_SLOTS 8
#define MIN_COUNT_ENTRIES 4096
/* An entry in both count maps, with its share of the stack ids. */
#define COUNT_ENTRY_BYTES 320

static u64 clamp(u64 value, u64 low, u64 high)
{
	return MIN_OF(MAX_OF(value, low), high);
}

static u32 power_of_two_from(u64 value)
{
	u32 power = 1;

	while (power < value)
		power *= 2;
	return power;
}

static u64 sampler_rate(const struct sampler *sampler)
{
	if (sampler->frequency)
		return sampler->frequency;
	if (sampler->unit == WEIGHT_CPU_NS && sampler->period)
		return NS_PER_SEC / sampler->period + 1;
	if (sampler->unit == WEIGHT_BYTES)
		return clamp(GUESSED_HEAP_BYTES / sampler->period, 1, MAX_UPROBE_RATE);
	return GUESSED_RATE;
}

/* One part of the memory budget, rounded down to a power of two. */
static u64 budget_share(const struct capture_options *options, u64 parts)
{
	if (!options->memory_budget)
		return UINT32_MAX;
	return power_of_two_from(MIN_OF(options->memory_budget / parts, 1024 * MIB) + 1) / 2;
}

/* At a low rate, waking up costs more than the samples do. */
static u64 drain_interval(const struct capture_options *options, u64 rate)
{
	if (options->drain_interval_ns)
		return options->drain_interval_ns;
	return (options->memory_budget ? clamp(MIN_COUNT_ENTRIES / 2 / rate, 1, 5) : 1) *
	       NS_PER_SEC;
}

static u64 least_ring(const struct capture_options *options, u64 rate)
{
	if (!options->memory_budget)
		return 8 * MIB;
	return (rate <= LOW_RATE ? 1 : 2) * MIB;
}

struct sizes sizes_choose(const struct capture_options *options, u32 online_cpus, u64 threads)
{
	struct sizes sizes = { .waits = 1 };
	u64 rate = 0, per_drain, ring, pool;

	for (size_t i = 0; i < options->sampler_count; i++) {
		rate += sampler_rate(&options->samplers[i]) * online_cpus;
		if (options->samplers[i].unit == WEIGHT_OFF_CPU_NS)
			sizes.waits = (u32)clamp(2 * threads, 32768, MAX_PIDS);
		if (options->samplers[i].type == SAMPLER_UPROBE)
			sizes.shared_slots =
				options->memory_budget ? AGENT_SHARED_SLOTS : MAX_SHARED_SLOTS;
	}
	sizes.drain_interval_ns = drain_interval(options, rate ?: 1);
	/* Every sample may have a stack of its own, and the reader may be a whole interval late. */
	per_drain = 2 * rate * (sizes.drain_interval_ns / NS_PER_MS) / 1000;
	per_drain = MIN_OF(per_drain, budget_share(options, 16) / COUNT_ENTRY_BYTES);
	per_drain = clamp(per_drain, MIN_COUNT_ENTRIES, 1 << 19);
	/* Each allocation goes through the ring. */
	sizes.count_entries = options->timeline || (options->sampler_count == 1 && options->samplers->unit == WEIGHT_BYTES) ? 1 : options->map_entries ?: (u32)per_drain;
	sizes.drain_keys = MAX_OF(1, sizes.count_entries / 4 * 3 / online_cpus);
	sizes.drain_stacks = (u32)per_drain;
	sizes.stack_ids = power_of_two_from(4 * per_drain);

	ring = MIN_OF(rate * RING_BYTES_PER_HZ, budget_share(options, 16));
	/* Deferred samples pile up whenever the drain has to wait for a CPU. */
	ring = options->ring_bytes ?: clamp(ring, least_ring(options, rate), 128 * MIB);
	sizes.ring_bytes = power_of_two_from(clamp(ring, (u64)getpagesize(), 1024 * MIB));
	sizes.parking_bytes = options->memory_budget ? options->memory_budget / 8
						     : UINT64_C(4) * sizes.ring_bytes;
	sizes.code_bytes = options->memory_budget ? options->memory_budget / 8 : 64 * MIB;
	pool = options->memory_budget ? options->memory_budget / 16 : (64 + online_cpus) * MIB;
	pool = options->table_bytes ?: MIN_OF(pool, 256 * MIB);
	sizes.pool_slots = (u32)(clamp(pool, 4096, 1024 * MIB) / sizeof(union pool_slot));
	sizes.sideband_bytes = (u32)clamp(budget_share(options, UINT64_C(8) * online_cpus),
					  32 * KIB, online_cpus <= 32 ? 512 * KIB : 256 * KIB);
	return sizes;
}
