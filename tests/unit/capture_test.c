#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "capture/features.h"
#include "capture/procfs.h"
#include "capture/queue.h"
#include "capture/samplers.h"
#include "capture/sideband.h"
#include "capture/sizes.h"

static void events_leave_the_queue_by_time_and_then_arrival(UNUSED void **state)
{
	struct event event, last = { 0 };
	struct queue queue = { 0 };
	u32 pushed = 0, popped = 0;
	unsigned seed = 1;

	for (u64 now = 0; now < 20000; now += 10) {
		for (int i = rand_r(&seed) % 8; i > 0 && now < 19000; i--) {
			char name[] = "name";

			event = (struct event){ .type = EVENT_COMM,
						.pid = ++pushed,
						.time = now + (u64)rand_r(&seed) % 100,
						.comm.name = name };
			assert_int_equal(queue_push(&queue, &event, NULL), 0);
			name[0] = 'g';
		}
		for (; queue_pop(&queue, now, &event); popped++, last = event) {
			assert_true(event.time <= now);
			assert_true(COMPARE(event.time, last.time) * 2 + (event.pid > last.pid) >
				    0);
			assert_string_equal(event.comm.name, "name");
		}
	}
	assert_int_equal(popped, pushed);
	queue_free(&queue);
}

static void a_line_of_maps_is_read(UNUSED void **state)
{
	char file[] = "7f0000001000-7f0000003000 r-xp 00026000 fe:01 4242   /my app/a (deleted)\n";
	char anonymous[] = "1000-2000 rwxp 00000000 00:00 0 \n", cut[] = "1000-2000 r";
	struct mmap_event mmap;

	assert_true(procfs_parse_mapping(file, &mmap));
	assert_int_equal(mmap.start, 0x7f0000001000);
	assert_int_equal(mmap.size, 0x2000);
	assert_int_equal(mmap.offset, 0x26000);
	assert_int_equal(mmap.prot, PROT_READ | PROT_EXEC);
	assert_int_equal(mmap.major, 0xfe);
	assert_int_equal(mmap.inode, 4242);
	assert_string_equal(mmap.path, "/my app/a (deleted)");
	assert_true(procfs_parse_mapping(anonymous, &mmap));
	assert_string_equal(mmap.path, "//anon");
	assert_false(procfs_parse_mapping(cut, &mmap));
}

static void kernels_that_can_freeze_are_known(UNUSED void **state)
{
	static const struct {
		const char *release, *version;
		bool safe;
	} kernels[] = {
		{ "5.18.19", "", true },
		{ "5.19.0-46-generic", "#47-Ubuntu SMP", false },
		{ "6.1.35", "", false },
		{ "6.1.36", "", true },
		{ "6.2.16", "", false },
		{ "6.3.9", "", false },
		{ "6.3.10", "", true },
		{ "6.4.0-rc1", "", true },
		{ "7.0", "", true },
		{ "6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", false },
		{ "6.1.0-10-amd64", "#1 SMP Debian 6.1.38-1 (2023-07-14)", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		assert_int_equal(
			kernel_reads_user_memory_safely(kernels[i].release, kernels[i].version),
			kernels[i].safe);
}

static void events_have_perfs_names_and_numbers(UNUSED void **state)
{
	struct sampler sampler;

	assert_int_equal(sampler_parse("CPU-Clock", 0, 0, NULL, &sampler, NULL), 0);
	assert_int_equal(sampler.frequency, 99);
	assert_int_equal(sampler.unit, WEIGHT_CPU_NS);
	assert_int_equal(sampler_parse("faults", 0, 0, NULL, &sampler, NULL), 0);
	assert_string_equal(sampler.name, "page-faults");
	assert_int_equal(sampler.period, 1);
	assert_int_equal(sampler_parse("dTLB-store-misses", 0, 0, NULL, &sampler, NULL), 0);
	assert_int_equal(sampler.type, PERF_TYPE_HW_CACHE);
	assert_int_equal(sampler.config, PERF_COUNT_HW_CACHE_DTLB |
						 PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
						 PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
	assert_int_equal(sampler_parse("r01c2", 0, 0, NULL, &sampler, NULL), 0);
	assert_int_equal(sampler.config, 0x1c2);
	assert_int_equal(sampler_parse("rust", 0, 0, NULL, &sampler, NULL), -EINVAL);
}

static void maps_hold_a_drain_of_distinct_stacks_on_any_machine(UNUSED void **state)
{
	static const u64 rates[] = { 19, 99, 999 };

	for (u32 cpus = 1; cpus <= 256; cpus *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
			struct sampler sampler = { .frequency = rates[i] };
			struct capture_options options = { .samplers = &sampler,
							   .sampler_count = 1 };
			struct sizes sizes = sizes_choose(&options, cpus, 10000);
			u64 per_drain = rates[i] * cpus * sizes.drain_interval_ns / NS_PER_SEC;

			assert_true(sizes.count_entries >= 2 * per_drain);
			assert_true((u64)sizes.drain_keys * cpus < sizes.count_entries);
			assert_true(sizes.stack_ids >= 4 * per_drain);
			/* A stack of 56 frames takes 512 bytes. */
			assert_true(sizes.ring_bytes >= per_drain * 512);
		}
	}
}

struct fake_ring {
	struct perf_event_mmap_page page;
	u8 data[64 << 10];
};

/* Every record has the shape of a report of losses. */
static void ring_write(struct fake_ring *fake, u32 type, u64 count)
{
	struct {
		struct perf_event_header header;
		u64 id, count, time;
	} record = { { .type = type, .size = sizeof(record) }, .count = count };

	memcpy(fake->data + fake->page.data_head % sizeof(fake->data), &record, sizeof(record));
	fake->page.data_head += sizeof(record);
}

static void a_full_ring_counts_as_one_loss_until_the_kernel_reports_them(UNUSED void **state)
{
	static struct fake_ring fake = { .page = { .data_offset = offsetof(struct fake_ring, data),
						   .data_size = sizeof(fake.data) } };
	struct sideband_ring ring = { .page = &fake.page };
	struct queue queue = { 0 };

	while (fake.page.data_head < sizeof(fake.data))
		ring_write(&fake, PERF_RECORD_SWITCH, 0);
	assert_int_equal(sideband_read(&ring, 0, NULL, &queue, NULL), 0);
	assert_int_equal(ring.reported_lost, 1);
	ring_write(&fake, PERF_RECORD_LOST, 500);
	ring_write(&fake, PERF_RECORD_LOST, 7);
	assert_int_equal(sideband_read(&ring, 0, NULL, &queue, NULL), 0);
	assert_int_equal(ring.reported_lost, 507);
	queue_free(&queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_leave_the_queue_by_time_and_then_arrival),
		cmocka_unit_test(a_line_of_maps_is_read),
		cmocka_unit_test(kernels_that_can_freeze_are_known),
		cmocka_unit_test(events_have_perfs_names_and_numbers),
		cmocka_unit_test(maps_hold_a_drain_of_distinct_stacks_on_any_machine),
		cmocka_unit_test(a_full_ring_counts_as_one_loss_until_the_kernel_reports_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
