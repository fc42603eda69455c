#include "builder/builder.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "builder/stacks.h"
#include "profile/sample_detail.h"
#include "tests/unit/feed.h"

#define TEXT 0xffffffff81000000
#define SAMPLE(...) ((struct sample_event){ __VA_ARGS__ })

static const struct sampler cpu = { "cpu-clock", .frequency = 100, .unit = WEIGHT_CPU_NS };
static const struct sampler off_cpu = { "off-cpu", .period = 1, .unit = WEIGHT_OFF_CPU_NS };
static const struct sampler faults = { "page-faults", .period = 7 };
static const struct stream_info live = { .samplers = &cpu, .sampler_count = 1, .live = true };
static const struct stream_info recorded = { .samplers = &faults, .sampler_count = 1 };

static struct binary_store *store;
static struct builder *builder;
static struct profile_list list;
static struct feed feed;

static void start(const struct stream_info *info, struct builder_options options)
{
	static const struct binary_store_options store_options;

	store = binary_store_new(&store_options);
	builder = builder_new(&options, store);
	feed = (struct feed){ .sink = builder_sink(builder), .time = 100 };
	feed_begin(&feed, info);
	feed_mmap(&feed, KERNEL_PID, TEXT, 0x1000, 0, "[kernel.kallsyms]");
	feed_exec(&feed, 1, "one");
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/a");
	feed_mmap(&feed, 1, 0x5000, 0x1000, 0x100, "/b.so");
}

static int teardown(UNUSED void **state)
{
	profile_list_free(&list);
	builder_free(builder);
	binary_store_free(store);
	builder = NULL;
	store = NULL;
	return 0;
}

static const struct profile *take_at(u64 time, size_t count)
{
	profile_list_free(&list);
	assert_int_equal(builder_take(builder, time, &list, NULL), 0);
	assert_int_equal(list.entries.count, count);
	return count ? list.entries.items[0].profile : NULL;
}

static const struct profile *take(void)
{
	return take_at(0, 1);
}

static const char *main_path(const struct profile *profile)
{
	return profile_string(profile, profile_mapping(profile, 1)->path);
}

static void test_frames_of_a_recording(UNUSED void **state)
{
	struct sample_detail adjusted = { .returns_adjusted = true };

	start(&recorded, (struct builder_options){ 0 });
	feed_sample(&feed, 1, SAMPLE(KERNEL_STACK(TEXT + 1, TEXT + 9), USER_STACK(0x5010, 0x1021)));
	feed_sample(&feed, 1, SAMPLE(USER_STACK(0x9999, 0x8888, 0x1000, TEXT + 1, 0x2000)));
	feed_sample(&feed, 1, SAMPLE(USER_STACK(0x1001, 0x1005), .detail = &adjusted));
	feed_sample(&feed, 1, SAMPLE(.ip = TEXT + 2, .mode = MODE_KERNEL));
	feed_sample(&feed, 1, SAMPLE(.ip = TEXT + 2, .mode = MODE_GUEST_KERNEL));
	feed_sample(&feed, 1, SAMPLE(.ip = TEXT + 0x5000, .mode = MODE_KERNEL));
	feed_sample(&feed, 1, SAMPLE(.ip = TEXT + 2, .mode = MODE_USER));
	assert_samples(take(), "[kernel.kallsyms]+1 [kernel.kallsyms]+8 /b.so+110 /a+20 1 0\n"
			       "? /a+fff 1 0\n"
			       "/a+1 /a+5 1 0\n"
			       "[kernel.kallsyms]+2 1 0\n"
			       "? 3 0\n");
}

static void test_live_stacks_hide_nothing(UNUSED void **state)
{
	start(&live, (struct builder_options){ 0 });
	feed_sample(&feed, 1,
		    SAMPLE(USER_STACK(0x1001, 0x8888, 0x9999, 0x1005), .truncated = true));
	feed_sample(&feed, 1, SAMPLE(KERNEL_STACK(TEXT + 0x5000, TEXT + 3)));
	feed_sample(&feed, 77, SAMPLE(.count = 4, .weight = 9));
	feed_event(&feed, 0, 0, (struct event){ .type = EVENT_LOST, .lost.count = 3 });
	assert_samples(take(), "/a+1 ? /a+4 [truncated] 1 0\n"
			       "[kernel.kallsyms]+5000 [kernel.kallsyms]+2 1 0\n"
			       "? 4 9\n"
			       "[lost] 3 30000000\n");
}

static void test_live_types(UNUSED void **state)
{
	const struct sampler samplers[] = { off_cpu, cpu, faults };
	struct stream_info info = { .samplers = samplers, .sampler_count = 3, .live = true };
	const struct profile *profile;

	start(&info, (struct builder_options){ 0 });
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .weight = 5, .task_state = 'D'));
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .weight = 6, .sampler = 1));
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1002, .weight = 7, .sampler = 2));
	profile = take();
	assert_types(profile, "samples/count off_cpu/nanoseconds cpu/nanoseconds page-faults/count "
			      "wall/nanoseconds*");
	assert_samples(profile, "/a+1 {state=uninterruptible} 1 5 0 0 5\n"
				"/a+1 1 0 6 0 6\n"
				"/a+2 1 0 0 7 0\n");
	assert_int_equal(profile_header(profile)->period, 10000000);
	assert_string_equal(profile_string(profile, profile_header(profile)->period_type.name),
			    "cpu");
	teardown(NULL);
	info.sampler_count = 1;
	start(&info, (struct builder_options){ 0 });
	assert_types(take(), "samples/count off_cpu/nanoseconds*");
}

static void test_the_default_type_of_a_recording_has_samples(UNUSED void **state)
{
	const struct sampler samplers[] = { { .name = "dummy" }, faults, faults };

	start(&(struct stream_info){ .samplers = samplers, .sampler_count = 3 },
	      (struct builder_options){ 0 });
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .weight = 7, .sampler = 1));
	feed_event(&feed, 1, 1, (struct event){ .type = EVENT_LOST, .lost = { 1, .count = 2 } });
	assert_types(take(), "dummy_sample/count dummy_event/count page-faults_sample/count "
			     "page-faults_event/count* page-faults#3_sample/count "
			     "page-faults#3_event/count");
	assert_samples(list.entries.items[0].profile, "/a+1 0 0 1 7 0 0\n[lost] 0 0 2 14 0 0\n");
}

static const char *thread_type(UNUSED void *context, u32 tid)
{
	return tid == 2 ? "io" : NULL;
}

static void test_every_label(UNUSED void **state)
{
	struct sample_detail detail = {
		.has_data_source = true,
		.data_source =
			PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, REM_RAM2) | PERF_MEM_S(SNOOP, HITM),
		.code_page_size = 4096,
		.data_page_size = 8192,
		.cache_latency = 11,
		.total_latency = 12,
	};
	struct sample_detail missed = { .has_data_source = true,
					.data_source = PERF_MEM_S(LVL, L1) };
	struct event event = { .type = EVENT_SAMPLE, .cpu = 3 };

	start(&recorded, (struct builder_options){ .labels = LABEL_BIT(LABEL_COUNT) - 1,
						   .thread_type = thread_type });
	feed_comm(&feed, 1, 2, "reader");
	feed_event(&feed, 0, 0, (struct event){ .type = EVENT_CGROUP, .cgroup = { 9, "/web" } });
	event.sample = SAMPLE(.fields = ~0U, .mode = MODE_USER, .count = 1, .ip = 0x1001,
			      .cgroup = 9, .detail = &detail);
	feed_event(&feed, 1, 2, event);
	event.sample = SAMPLE(.count = 1, .ip = 0x1001, .detail = &missed);
	feed_event(&feed, 1, 2, event);
	assert_samples(take(),
		       "/a+1 {pid=1} {tid=2} {comm=one} {thread_type=io} {thread_comm=reader} "
		       "{timestamp_ns=107} {execution_mode=Host User} {cgroup=/web} {cpu=3cpu} "
		       "{code_page_size=4096} {data_page_size=8192} {cache_latency=11cycles} "
		       "{data_src=Remote DRAM} {snoop_status=HitM} {total_latency=12cycles} 1 0\n"
		       "/a+1 {snoop_status=Unknown Status} 1 0\n");
}

static void test_labels_follow_each_change_between_equal_samples(UNUSED void **state)
{
	struct event event = { .type = EVENT_SAMPLE };

	start(&recorded, (struct builder_options){ .labels = LABEL_BIT(LABEL_THREAD_COMM) |
							     LABEL_BIT(LABEL_CPU) });
	event.sample = SAMPLE(.fields = SAMPLE_HAS_TASK | SAMPLE_HAS_CPU, .count = 1, .ip = 0x1001);
	feed_event(&feed, 1, 1, event);
	feed_event(&feed, 1, 1, event);
	feed_comm(&feed, 1, 1, "renamed");
	feed_event(&feed, 1, 1, event);
	feed_event(&feed, 1, 257, event);
	event.cpu = 256;
	feed_event(&feed, 1, 1, event);
	assert_samples(take(), "/a+1 {thread_comm=one} {cpu=0cpu} 2 0\n"
			       "/a+1 {thread_comm=renamed} {cpu=0cpu} 1 0\n"
			       "/a+1 {cpu=0cpu} 1 0\n"
			       "/a+1 {thread_comm=renamed} {cpu=256cpu} 1 0\n");
	feed_event(&feed, 1, 1, event);
	assert_samples(take(), "/a+1 {thread_comm=renamed} {cpu=256cpu} 1 0\n");
}

static void test_label_lists_as_typed(UNUSED void **state)
{
	struct ktally_error err;
	u32 labels = 0;

	assert_int_equal(labels_parse(" PID,, comm\r\nsnoop_status,state,", &labels, &err), 0);
	assert_int_equal(labels, LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM) |
					 LABEL_BIT(LABEL_DATA_SOURCE));
	assert_int_equal(labels_parse("pid,ti", &labels, &err), -EINVAL);
	assert_non_null(strstr(err.message, "'ti'; the labels are pid, tid,"));
	assert_non_null(strstr(err.message, "translation_latency"));
}

static void test_data_addresses_and_dropping_losses(UNUSED void **state)
{
	struct sample_detail detail = { .has_data_address = true, .data_address = 0x5008 };

	start(&recorded,
	      (struct builder_options){ .data_address_frames = true, .drop_lost = true });
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .detail = &detail));
	detail.data_address = 0x7777;
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .detail = &detail));
	feed_event(&feed, 1, 1, (struct event){ .type = EVENT_LOST, .lost.count = 2 });
	assert_samples(take(), "/b.so+108 /a+1 1 0\n? /a+1 1 0\n");
}

static void test_randomized_processes_share_frames(UNUSED void **state)
{
	const struct profile *profile;

	start(&live, (struct builder_options){ 0 });
	for (u32 pid = 2; pid < 5002; pid++) {
		u64 base = (u64)pid << 20;

		feed_mmap(&feed, pid, base, 0x1000, 0x2000, "/cc1");
		feed_exit(&feed, pid, pid);
		feed_sample(&feed, pid, SAMPLE(USER_STACK(base + pid % 2, base + 0x21)));
	}
	profile = take();
	assert_samples(profile, "/cc1+2000 /cc1+2020 2500 0\n/cc1+2001 /cc1+2020 2500 0\n");
	assert_int_equal(profile_mapping_count(profile), 1);
}

static void test_equal_addresses_differ_after_a_remapping(UNUSED void **state)
{
	start(&recorded, (struct builder_options){ 0 });
	feed_fork(&feed, 1, 1, 2, 2);
	for (int i = 0; i < 4; i++) {
		feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .weight = UINT64_MAX / 2));
		feed_sample(&feed, 2, SAMPLE(.ip = 0x1001, .weight = UINT64_MAX / 2));
		if (i == 2)
			feed_mmap(&feed, 2, 0x1000, 0x1000, 0, "/plugin.so");
	}
	assert_samples(take(), "/a+1 7 9223372036854775807\n/plugin.so+1 1 9223372036854775807\n");
}

static void test_no_count_is_lost_among_many_repeats(UNUSED void **state)
{
	const struct profile *profile;

	start(&recorded, (struct builder_options){ 0 });
	feed_mmap(&feed, 1, 0x100000, 0x100000, 0, "/large.so");
	for (u64 i = 0; i < 560000; i++)
		feed_sample(&feed, 1, SAMPLE(.ip = 0x100000 + i / 2 % 140000, .weight = 3));
	profile = take();
	assert_int_equal(profile_sample_count(profile), 140000);
	for (u32 id = 1; id <= 140000; id++)
		assert_memory_equal(profile_sample(profile, id).values, CHAIN(4, 12), 16);
}

static void test_generated_code_goes_by_address(UNUSED void **state)
{
	start(&recorded, (struct builder_options){ 0 });
	feed_mmap(&feed, 1, 0x10000, 0x1000, 0, "//anon");
	feed_mmap(&feed, 1, 0x20000, 0x1000, 0, "//anon");
	feed_sample(&feed, 1, SAMPLE(USER_STACK(0x10005, 0x20006)));
	take();
	assert_int_equal(profile_frame(list.entries.items[0].profile, 1).address, 0x10005);
	assert_int_equal(profile_frame(list.entries.items[0].profile, 2).address, 0x20005);
}

static void test_the_main_binary_comes_first(UNUSED void **state)
{
	const struct stream_info *infos[] = { &recorded, &live };

	for (int i = 0; i < 2; i++) {
		start(infos[i], (struct builder_options){ 0 });
		feed_exec(&feed, 2, "busy");
		feed_sample(&feed, 2, SAMPLE(.ip = TEXT, .mode = MODE_KERNEL));
		feed_mmap(&feed, 2, 0x1000, 0x1000, 0, "/busy");
		feed_sample(&feed, 1, SAMPLE(.ip = 0x5000));
		feed_sample(&feed, 2, SAMPLE(.ip = 0x1000, .count = 5));
		assert_string_equal(main_path(take()), i ? "/busy" : "/a");
		teardown(NULL);
	}
}

static void test_split_by_incarnation(UNUSED void **state)
{
	static const struct {
		u32 pid;
		u64 first, last;
		const char *main;
	} expected[] = {
		{ 1, 105, 107, "/a" }, { 0, 106, 106, "[kernel.kallsyms]" },
		{ 1, 110, 110, "/c" }, { 9, 112, 112, "kworker" },
		{ 8, 113, 113, "" },
	};

	start(&recorded, (struct builder_options){ .split = true });
	feed_sample(&feed, 1, SAMPLE(.ip = 0x5000));
	feed_sample(&feed, 0, SAMPLE(.ip = TEXT, .mode = MODE_KERNEL));
	feed_sample(&feed, 1, SAMPLE(.ip = 0x5000));
	feed_exec(&feed, 1, "again");
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/c");
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1000));
	feed_comm(&feed, 9, 9, "kworker");
	feed_sample(&feed, 9, SAMPLE(.ip = TEXT, .mode = MODE_KERNEL));
	feed_sample(&feed, 8, SAMPLE(.ip = 0x1000));
	take_at(0, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct profile_entry *entry = &list.entries.items[i];

		assert_int_equal(entry->pid, expected[i].pid);
		assert_int_equal(entry->first_time, expected[i].first);
		assert_int_equal(entry->last_time, expected[i].last);
		assert_string_equal(main_path(entry->profile), expected[i].main);
	}
}

static void count_message(void *context, UNUSED enum ktally_log_level level,
			  UNUSED const char *message)
{
	++*(int *)context;
}

static void test_a_main_mapping_mismatch_warns_once_or_fails(UNUSED void **state)
{
	struct event sample = { .type = EVENT_SAMPLE, .pid = 1, .sample.count = 1 };
	int warnings = 0;
	struct ktally_log log = { count_message, &warnings };
	struct ktally_error err;

	for (int fail = 0; fail < 2; fail++) {
		start(&recorded, (struct builder_options){ .split = true,
							   .fail_on_main_mapping_mismatch = fail,
							   .log = &log });
		feed_sample(&feed, 1, SAMPLE(.ip = 0x1000));
		feed_mmap(&feed, 1, 0x400000, 0x1000, 0, "/other");
		assert_int_equal(feed.sink.event(builder, &sample, &err), fail ? -EEXIST : 0);
		assert_int_equal(warnings, 1);
		teardown(NULL);
	}
	assert_string_equal(err.message,
			    "main mapping mismatch: process 1 ran /a, and then /other");
}

static bool group_by_parity(UNUSED void *context, UNUSED const struct tracker *tracker,
			    const struct event *event, u64 *key)
{
	*key = event->pid % 2;
	return event->pid != 4;
}

static void test_windows_of_groups_follow_each_other(UNUSED void **state)
{
	struct stream_info info = live;
	const struct profile *profile;

	info.start_time = 100;
	info.realtime_offset = 5000;
	start(&info, (struct builder_options){ .group = group_by_parity });
	for (u32 pid = 1; pid <= 4; pid++)
		feed_sample(&feed, pid, SAMPLE(.ip = 0x1001));
	profile = take_at(150, 2);
	assert_samples(profile, "/a+1 1 0\n? 1 0\n");
	assert_samples(list.entries.items[1].profile, "? 1 0\n");
	assert_int_equal(list.entries.items[0].group, 1);
	assert_int_equal(profile_header(profile)->time_ns, 5100);
	assert_int_equal(profile_header(profile)->duration_ns, 50);
	take_at(200, 0);
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1002));
	profile = take_at(230, 1);
	assert_samples(profile, "/a+2 1 0\n");
	assert_int_equal(profile_header(profile)->time_ns, 5200);
	assert_int_equal(profile_header(profile)->duration_ns, 30);
}

static void test_only_branches_that_are_calls_make_a_stack(UNUSED void **state)
{
	const struct branch branches[] = { { .from = 0x1010 },
					   { .from = 0x7777 },
					   { .from = 0x5020 } };
	struct sample_detail detail = { .branches = branches, .branch_count = 3 };
	struct stack_filter *filter;

	start(&recorded, (struct builder_options){ 0 });
	filter = stack_filter_new(store, 1, &feed.sink, NULL);
	feed.sink = stack_filter_sink(filter);
	feed_sample(&feed, 1, SAMPLE(.ip = 0x1001, .detail = &detail));
	detail.branches_are_stack = true;
	feed_sample(&feed, 1, SAMPLE(USER_STACK(0x1001, 0x1999), .detail = &detail));
	feed_sample(&feed, 1, SAMPLE(.ip = TEXT + 1, .mode = MODE_KERNEL, .detail = &detail));
	feed_sample(&feed, 2, SAMPLE(.ip = 0x1001));
	stack_filter_free(filter);
	assert_samples(take(), "/a+1 1 0\n"
			       "/a+1 /a+10 /b.so+120 1 0\n"
			       "[kernel.kallsyms]+1 /a+10 /b.so+120 1 0\n");
}

static void sample_at(u64 time, struct sample_event sample)
{
	feed.time = time - 1;
	feed_sample(&feed, 1, sample);
}

static void test_rounded_times_keep_waits_in_their_steps(UNUSED void **state)
{
	const struct sampler both[] = { cpu, off_cpu };
	const struct stream_info info = { .samplers = both, .sampler_count = 2, .start_time = 7 };

	start(&info, (struct builder_options){ .labels = LABEL_BIT(LABEL_TIMESTAMP),
					       .rounds_times = true });
	sample_at(1000007, SAMPLE(.ip = 0x1001, .weight = 1));
	sample_at(1000500, SAMPLE(.ip = 0x1002, .sampler = 1, .weight = 900));
	sample_at(1000600, SAMPLE(.ip = 0x1002, .sampler = 1, .weight = 10));
	sample_at(1000700, SAMPLE(.ip = 0x1002, .sampler = 1, .weight = 20));
	sample_at(2000006, SAMPLE(.ip = 0x1001, .weight = 1));
	sample_at(60 * NS_PER_SEC, SAMPLE(.ip = 0x1001, .weight = 1));
	assert_samples(take(), "/a+1 {timestamp_ns=1000007} 2 2 0 0\n"
			       "/a+2 {timestamp_ns=1000500} 0 0 1 900\n"
			       "/a+2 {timestamp_ns=2000006} 0 0 2 30\n"
			       "/a+1 {timestamp_ns=59990000007} 1 1 0 0\n");
	assert_int_equal(profile_header(list.entries.items[0].profile)->time_step, 10 * NS_PER_MS);
}

/* 100 stacks in each millisecond would make a million sums, though 1 ms gives few enough steps. */
static void test_steps_grow_when_stacks_recur_in_too_many(UNUSED void **state)
{
	const struct profile *profile;

	start(&recorded, (struct builder_options){ .labels = LABEL_BIT(LABEL_TIMESTAMP),
						   .rounds_times = true });
	for (u64 i = 0; i < 990000; i++)
		sample_at(NS_PER_SEC + i * 10000, SAMPLE(.ip = 0x1000 + i % 100));
	profile = take();
	assert_int_equal(profile_header(profile)->time_step, 10 * NS_PER_MS);
	assert_in_range(profile_sample_count(profile), 99000, 400000);
}

#define TEST(name) cmocka_unit_test_teardown(name, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_frames_of_a_recording),
		TEST(test_live_stacks_hide_nothing),
		TEST(test_live_types),
		TEST(test_the_default_type_of_a_recording_has_samples),
		TEST(test_every_label),
		TEST(test_labels_follow_each_change_between_equal_samples),
		TEST(test_rounded_times_keep_waits_in_their_steps),
		TEST(test_steps_grow_when_stacks_recur_in_too_many),
		TEST(test_label_lists_as_typed),
		TEST(test_data_addresses_and_dropping_losses),
		TEST(test_randomized_processes_share_frames),
		TEST(test_equal_addresses_differ_after_a_remapping),
		TEST(test_no_count_is_lost_among_many_repeats),
		TEST(test_generated_code_goes_by_address),
		TEST(test_the_main_binary_comes_first),
		TEST(test_split_by_incarnation),
		TEST(test_a_main_mapping_mismatch_warns_once_or_fails),
		TEST(test_windows_of_groups_follow_each_other),
		TEST(test_only_branches_that_are_calls_make_a_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
