/* The kernel's buffers under a memory budget. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "capture/sizes.h"

#define MIB (UINT64_C(1) << 20)

static const struct sampler samplers[] = {
	{ .unit = WEIGHT_CPU_NS, .frequency = 19 },
	{ .unit = WEIGHT_OFF_CPU_NS },
};

static struct sizes choose(size_t sampler_count, u32 cpus, u64 budget)
{
	struct capture_options options = { .samplers = samplers,
					   .sampler_count = sampler_count,
					   .memory_budget = budget };

	return sizes_choose(&options, cpus, 1000);
}

static void buffers_leave_most_of_the_budget(UNUSED void **state)
{
	for (u32 cpus = 1; cpus <= 256; cpus++) {
		for (size_t count = 1; count <= ARRAY_SIZE(samplers); count++) {
			struct sizes sizes = choose(count, cpus, 128 * MIB);
			u64 entry = sizeof(struct count_key) + sizeof(struct count_value) + 64;
			u64 bytes = 2 * entry * sizes.count_entries +
				    sizes.stack_ids * sizeof(u64) + sizes.ring_bytes +
				    sizes.pool_slots * sizeof(union pool_slot) +
				    (u64)cpus * sizes.sideband_bytes;

			assert_in_range(bytes, 8 * MIB, 41 * MIB);
			assert_int_equal(__builtin_popcount(sizes.sideband_bytes), 1);
			assert_int_equal(__builtin_popcount(sizes.ring_bytes), 1);
			/* Every CPU sample still has room for a stack of its own. */
			assert_true(sizes.count_entries >=
				    19 * sizes.drain_interval_ns / NS_PER_SEC * 2 * cpus);
		}
	}
}

static void only_a_long_run_at_a_low_rate_drains_rarely(UNUSED void **state)
{
	assert_int_equal(choose(1, 2, 128 * MIB).drain_interval_ns, 5 * NS_PER_SEC);
	assert_int_equal(choose(2, 2, 128 * MIB).drain_interval_ns, NS_PER_SEC);
	assert_int_equal(choose(1, 2, 0).drain_interval_ns, NS_PER_SEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buffers_leave_most_of_the_budget),
		cmocka_unit_test(only_a_long_run_at_a_low_rate_drains_rarely),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
