#include "capture/sizes.h"

#define MIB (UINT64_C(1) << 20)
/* Stands for the rate of an event that has none. A higher one makes drains come early. */
#define GUESSED_RATE 5000
/* Ring space for each sample of one second: in a burst of new processes, all are deferred. */
#define RING_BYTES_PER_HZ 2048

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
	return GUESSED_RATE;
}

struct sizes sizes_choose(const struct capture_options *options, u32 online_cpus, u64 threads)
{
	struct sizes sizes = { .drain_interval_ns = options->drain_interval_ns ?: NS_PER_SEC };
	u64 rate = 0, per_drain, ring, pool;

	sizes.waits = 1;
	for (size_t i = 0; i < options->sampler_count; i++) {
		rate += sampler_rate(&options->samplers[i]) * online_cpus;
		if (options->samplers[i].unit == WEIGHT_OFF_CPU_NS)
			sizes.waits = (u32)clamp(2 * threads, 32768, MAX_PIDS);
	}
	/* Every sample may have a stack of its own, and the reader may be a whole interval late. */
	per_drain = clamp(2 * rate * (sizes.drain_interval_ns / NS_PER_MS) / 1000, 4096, 1 << 19);
	sizes.count_entries = options->timeline ? 1 : options->map_entries ?: (u32)per_drain;
	sizes.drain_keys = MAX_OF(1, sizes.count_entries / 4 * 3 / online_cpus);
	sizes.stack_ids = power_of_two_from(4 * per_drain);

	ring = options->ring_bytes ?: clamp(rate * RING_BYTES_PER_HZ, 2 * MIB, 128 * MIB);
	sizes.ring_bytes = power_of_two_from(clamp(ring, 4096, 1024 * MIB));
	pool = options->table_bytes ?: clamp((22 + online_cpus) * MIB, 0, 256 * MIB);
	sizes.pool_slots = (u32)(clamp(pool, 4096, 1024 * MIB) / sizeof(union pool_slot));
	return sizes;
}
