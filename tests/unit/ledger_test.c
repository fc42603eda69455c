/* The sums of a heap, against a model that adds everything up anew after each change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/heap.h"
#include "builder/ledger.h"

#define SITES 5
#define PIDS 3
#define BLOCKS 20

struct model {
	struct {
		u32 site;
		u64 size;
	} blocks[PIDS][BLOCKS];
	u64 abandoned[SITES], at_peak[SITES], peak;
};

static u64 model_live(const struct model *model, u64 live[SITES])
{
	u64 sum = 0;

	memset(live, 0, SITES * sizeof(*live));
	for (u32 pid = 0; pid < PIDS; pid++) {
		for (u32 i = 0; i < BLOCKS; i++) {
			live[model->blocks[pid][i].site] += model->blocks[pid][i].size;
			sum += model->blocks[pid][i].size;
		}
	}
	return sum;
}

static void allocate(struct ledger *ledger, u32 pid, u64 block, u32 site, u64 size)
{
	struct event event = { .pid = pid,
			       .sample = { .block = block, .size = size, .weight = size } };

	assert_int_equal(ledger_allocate(ledger, &event, site, true), 0);
}

static void change_at_random(struct ledger *ledger, struct model *model, unsigned int *seed)
{
	u32 pid = rand_r(seed) % PIDS, index = rand_r(seed) % BLOCKS, choice = rand_r(seed) % 100;
	u64 size = 1 + rand_r(seed) % 1000;
	__auto_type block = &model->blocks[pid][index];

	if (choice < 50) {
		block->site = rand_r(seed) % SITES;
		block->site = MIN_OF(block->site, (u32)ledger->sites.count);
		block->size = size;
		allocate(ledger, pid, index + 1, block->site, size);
	} else if (choice < 98) {
		ledger_release(ledger, pid, index + 1, choice % 2 ? size : 0);
		block->size -= choice % 2 ? MIN_OF(size, block->size) : block->size;
	} else {
		ledger_end_process(ledger, pid, choice == 99);
		for (block = model->blocks[pid]; block < model->blocks[pid] + BLOCKS; block++) {
			model->abandoned[block->site] += choice == 99 ? block->size : 0;
			block->size = 0;
		}
	}
}

static void sums_and_peaks_match_the_model(UNUSED void **state)
{
	for (unsigned int round = 1; round <= 50; round++) {
		struct ledger ledger = { 0 };
		struct model model = { 0 };
		unsigned int seed = round;

		for (int step = 0; step < 500; step++) {
			u64 live[SITES], sum;

			change_at_random(&ledger, &model, &seed);
			sum = model_live(&model, live);
			if (sum > model.peak)
				memcpy(model.at_peak, live, sizeof(live));
			model.peak = MAX_OF(model.peak, sum);
			assert_int_equal(ledger.bytes, sum);
			for (u32 i = 0; i < ledger.sites.count; i++) {
				assert_int_equal(ledger.sites.items[i].live.bytes, live[i]);
				assert_int_equal(ledger.sites.items[i].abandoned.bytes,
						 model.abandoned[i]);
				assert_int_equal(ledger_at_peak(&ledger, i).bytes,
						 model.at_peak[i]);
			}
		}
		ledger_free(&ledger);
	}
}

static void a_new_page_keeps_only_live_blocks(UNUSED void **state)
{
	struct ledger ledger = { 0 };

	allocate(&ledger, 1, 1, 0, 1000);
	allocate(&ledger, 1, 2, 1, 20);
	allocate(&ledger, 2, 1, 2, 3);
	ledger_release(&ledger, 1, 1, 0);
	assert_int_equal(ledger_turn_page(&ledger), 0);
	ledger_release(&ledger, 2, 1, 0);
	assert_int_equal(ledger.sites.count, 2);
	assert_int_equal(ledger.sites.items[0].allocated.bytes, 0);
	assert_int_equal(ledger.sites.items[0].live.bytes, 20);
	assert_int_equal(ledger.sites.items[1].live.bytes, 0);
	assert_int_equal(ledger_at_peak(&ledger, 1).bytes, 3);
	ledger_free(&ledger);
}

static struct profile *heap_profile(s64 allocated, s64 in_use, s64 peak)
{
	struct profile *profile = profile_new();
	u32 frame = profile_add_named_frame(profile, "site");

	for (enum heap_type type = 0; type < HEAP_TYPE_COUNT; type++)
		profile_add_type(profile, heap_type_name(type), heap_type_unit(type));
	profile_add_sample(profile, profile_add_stack(profile, &frame, 1), 0,
			   (s64[]){ 1, allocated, 1, in_use, 1, peak });
	return profile;
}

static void appending_keeps_the_last_in_use_and_the_highest_peak(UNUSED void **state)
{
	struct profile *parts[] = { heap_profile(10, 5, 7), heap_profile(20, 6, 9),
				    heap_profile(30, 2, 8) };
	const s64 expected[] = { 3, 60, 1, 2, 1, 9 };

	assert_int_equal(profile_append(parts[0], parts[1], NULL), 0);
	assert_int_equal(profile_append(parts[0], parts[2], NULL), 0);
	assert_memory_equal(profile_sample(parts[0], 1).values, expected, sizeof(expected));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		profile_free(parts[i]);
}

static void a_long_series_keeps_a_brief_spike(UNUSED void **state)
{
	struct heap_series series = { 0 }, read;
	struct profile *profile = profile_new();

	heap_series_add(&series, 0, 10);
	heap_series_add(&series, 301 * NS_PER_MS, UINT64_MAX);
	heap_series_add(&series, 301 * NS_PER_MS + 1, 20);
	heap_series_add(&series, 2000 * NS_PER_MS, 30);
	heap_series_store(&series, profile);
	assert_true(heap_series_read(&read, profile));
	assert_int_equal(read.step_ns, 4 * NS_PER_MS);
	assert_int_equal(read.count, 501);
	for (size_t i = 0; i < read.count; i++)
		assert_int_equal(read.bytes[i], i < 75	  ? 10
						: i == 75 ? UINT64_MAX
						: i < 500 ? 20
							  : 30);
	heap_series_add(&series, 2001 * NS_PER_MS, 40);
	heap_series_store(&series, profile);
	assert_false(heap_series_read(&read, profile));
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_and_peaks_match_the_model),
		cmocka_unit_test(a_new_page_keeps_only_live_blocks),
		cmocka_unit_test(appending_keeps_the_last_in_use_and_the_highest_peak),
		cmocka_unit_test(a_long_series_keeps_a_brief_spike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
