#include "io/outputs.h"

#include <ftw.h>
#include <perfprofd.pb-c.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "formats/pprof.h"
#include "io/load.h"
#include "profile/sample_detail.h"
#include "tests/unit/feed.h"

#define PATHS(...)                                                                                 \
	.paths = (const char *[]){ __VA_ARGS__ },                                                  \
	.path_count = sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *)

static const struct sampler cpu = { "cpu-clock", .period = 10, .unit = WEIGHT_CPU_NS };
static const struct stream_info info = { .samplers = &cpu, .sampler_count = 1, .live = true };

static char folder[4096];
static struct binary_store *store;
static struct outputs *outputs;
static struct ktally_error err;
static struct feed feed;

static int setup(UNUSED void **state)
{
	static const struct binary_store_options options;

	store = binary_store_new(&options);
	snprintf(folder, sizeof(folder), "%s/outputs-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	return !mkdtemp(folder) || chdir(folder);
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int type,
		      UNUSED struct FTW *walk)
{
	return remove(path);
}

static int teardown(UNUSED void **state)
{
	outputs_free(outputs);
	outputs = NULL;
	binary_store_free(store);
	return chdir("/") || nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void start(const struct outputs_options *options)
{
	outputs_free(outputs);
	assert_int_equal(outputs_open(options, store, &outputs, &err), 0);
	feed = (struct feed){ .sink = outputs_sink(outputs) };
	feed_begin(&feed, &info);
	feed_exec(&feed, 1, "one");
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/missing/main");
	feed_mmap(&feed, 1, 0x5000, 0x1000, 0x100, "/missing/b.so");
	feed_fork(&feed, 1, 1, 2, 2);
}

static int record(const struct outputs_options *options)
{
	start(options);
	feed_sample(&feed, 1, (struct sample_event){ .ip = 0x5001, .weight = 10 });
	feed_sample(&feed, 2, (struct sample_event){ .ip = 0x5001, .weight = 10 });
	return feed.sink.end(outputs, 0, &err) ?: outputs_finish(outputs, &err);
}

static void assert_pprof(const char *path, const char *expected)
{
	struct profile *profile;
	struct input *input;

	assert_int_equal(input_open(path, &input, NULL), 0);
	assert_int_equal(pprof_read(input, &profile, NULL), 0);
	assert_samples(profile, expected);
	assert_string_equal(profile_string(profile, profile_mapping(profile, 1)->path),
			    "/missing/main");
	profile_free(profile);
	input_free(input);
}

static void assert_misuse(struct outputs_options options, const char *complaint)
{
	assert_int_equal(outputs_check(&options, &err), -EINVAL);
	assert_non_null(strstr(err.message, complaint));
}

static void test_misuse(UNUSED void **state)
{
	assert_misuse((struct outputs_options){ PATHS("a.svg") }, "does not tell its format");
	assert_misuse((struct outputs_options){ PATHS("a"), .format = "svg" }, "unknown format");
	assert_misuse((struct outputs_options){ PATHS("a.txt", "./a.txt") }, "twice");
	assert_misuse((struct outputs_options){ PATHS("-", "/dev/stdout"), .format = "folded" },
		      "twice");
	assert_misuse((struct outputs_options){ PATHS("a"), .format = "perf", .build.split = true },
		      "--split");
	assert_int_equal(outputs_check(&(struct outputs_options){ PATHS("A.PB.GZ") }, &err), 0);
}

static void test_an_unwritable_output_fails_first_and_leaves_nothing(UNUSED void **state)
{
	struct outputs_options options = { PATHS("a.pb.gz", "no/b.pb.gz") };

	assert_int_equal(outputs_open(&options, store, &outputs, &err), -ENOENT);
	assert_int_equal(access("a.pb.gz", F_OK), -1);
	options.build.split = true;
	assert_int_equal(outputs_open(&options, store, &outputs, &err), -ENOENT);
	assert_int_equal(access("a.pb.gz", F_OK), -1);
}

static void test_what_needs_a_timeline(UNUSED void **state)
{
	start(&(struct outputs_options){ PATHS("a.pb.gz", "a.html", "a.txt", "a.folded") });
	assert_false(outputs_need_timeline(outputs));
	start(&(struct outputs_options){ PATHS("a.pb.gz", "a.data") });
	assert_true(outputs_need_timeline(outputs));
	start(&(struct outputs_options){ PATHS("a.pb.gz"), .build.labels = LABEL_BIT(LABEL_CPU) });
	assert_true(outputs_need_timeline(outputs));
}

static void test_a_pages_labels_stay_out_of_pprof(UNUSED void **state)
{
	struct outputs_options options = { PATHS("a.html", "a.pb.gz") };

	assert_int_equal(record(&options), 0);
	assert_samples(outputs_profile(outputs), "/missing/b.so+101 {pid=1} {comm=one} 1 10\n"
						 "/missing/b.so+101 {pid=2} {comm=one} 1 10\n");
	assert_pprof("a.pb.gz", "/missing/b.so+101 2 20\n");
	options.build.labels = LABEL_BIT(LABEL_COMM);
	assert_int_equal(record(&options), 0);
	assert_pprof("a.pb.gz", "/missing/b.so+101 {comm=one} 2 20\n");
}

static void test_a_full_disk_costs_a_live_run_only_that_output(UNUSED void **state)
{
	struct outputs_options options = { PATHS("a.data", "full.data", "full.txt", "a.pb.gz") };

	assert_int_equal(symlink("/dev/full", "full.data") | symlink("/dev/full", "full.txt"), 0);
	assert_true(record(&options) < 0);
	assert_int_equal(access("a.data", F_OK) & access("a.pb.gz", F_OK), -1);
	options.live = true;
	assert_true(record(&options) < 0);
	assert_non_null(strstr(err.message, "full.data"));
	assert_int_equal(err.code, -ENOSPC);
	assert_true(outputs_written(outputs, 0) && outputs_written(outputs, 3));
	assert_false(outputs_written(outputs, 1) || outputs_written(outputs, 2));
	assert_pprof("a.pb.gz", "/missing/b.so+101 2 20\n");
}

static void test_a_heaps_name_cannot_leave_the_folder(UNUSED void **state)
{
	struct outputs_options options = { PATHS("dumps"), .build.split = true };
	struct profile_entry entry = { profile_new(), PROFILE_HEAP, 7, .heap_name = "/../x y" };
	struct profile_list list = { 0 };

	start(&options);
	assert_int_equal(profile_list_add(&list, &entry, NULL), 0);
	outputs_set_profiles(outputs, &list, 0);
	assert_int_equal(outputs_finish(outputs, &err), 0);
	assert_int_equal(access("dumps/heap_dump.1.7._.._x_y.pb.gz", F_OK), 0);
}

static Perfprofd__Summary *read_summary(const char *path)
{
	FILE *file = fopen(path, "r");
	u8 bytes[4096];
	size_t size;

	assert_non_null(file);
	size = fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
	return perfprofd__summary__unpack(NULL, size, bytes);
}

static void test_perfprofd_summary(UNUSED void **state)
{
	const struct branch branches[] = {
		{ 0x1030, 0x1040, 0 },
		{ 0x1010, 0x1020, 0 },
		{ 0x5000, 0x1018, 0 },
		{ 0x1000, 0x5000, 0 },
	};
	struct sample_detail detail = { .branches = branches, .branch_count = 4 };
	const Perfprofd__Usage *library, *program;
	Perfprofd__Summary *summary;

	start(&(struct outputs_options){ PATHS("out"), .format = "perfprofd" });
	feed_mmap(&feed, KERNEL_PID, 0xc0000000, 0x1000, 0, "[kernel.kallsyms]_text");
	feed_sample(&feed, 1, (struct sample_event){ .ip = 0x1041, .detail = &detail });
	feed_sample(&feed, 2, (struct sample_event){ USER_STACK(0x5009, 0x1005), .count = 3 });
	feed_sample(&feed, 1, (struct sample_event){ USER_STACK(0x5002, 0x5004) });
	feed_mmap(&feed, 1, 0x9000, 0x1000, 0, "/a/caller/only");
	feed_sample(&feed, 1, (struct sample_event){ USER_STACK(0x5002, 0x9001, 0x5004) });
	feed_sample(&feed, 9, (struct sample_event){ .ip = 0xc0000001, .mode = MODE_KERNEL });
	feed_end(&feed);
	assert_int_equal(outputs_finish(outputs, &err), 0);
	summary = read_summary("out");
	assert_int_equal(summary->total_samples, 7);
	assert_int_equal(summary->n_modules, 3);
	assert_string_equal(summary->modules[0]->name, "/missing/b.so");
	assert_string_equal(summary->modules[2]->name, "[kernel.kallsyms]");
	assert_int_equal(summary->n_programs, 2);
	assert_string_equal(summary->programs[0]->name, "kernel");
	library = summary->programs[1]->usages[0];
	assert_memory_equal(library->stacks[0]->offsets, CHAIN(0x102, 0x104), 2 * sizeof(u64));
	assert_int_equal(library->stacks[0]->count, 2);
	assert_int_equal(library->stacks[1]->modules[1], 1);
	assert_int_equal(library->stacks[1]->count, 3);
	program = summary->programs[1]->usages[1];
	assert_int_equal(program->n_ranges, 1);
	assert_memory_equal(
		CHAIN(program->ranges[0]->start, program->ranges[0]->end, program->ranges[0]->to),
		CHAIN(0x20, 0x30, 0x40), 3 * sizeof(u64));
	perfprofd__summary__free_unpacked(summary, NULL);
}

static void test_times_as_typed(UNUSED void **state)
{
	const s64 now = 1933135628; /* 2031-04-05T06:07:08Z */
	const struct {
		const char *text;
		s64 seconds;
	} cases[] = {
		{ " now ", now },
		{ "15m", now - 900 },
		{ "-2h", now - 7200 },
		{ "90", now - 90 },
		{ "@1933135628", now },
		{ "1933135628", now },
		{ "2031-04-05T06:07:08Z", now },
		{ "2031-04-05t06:07:08z", now },
		{ "20310405T060708Z", now },
		{ "2031-04-05 06:07:08 UTC", now },
		{ "2031-04-05T01:07:08-05:00", now },
		{ "2031-04-05 08:07", now - 8 },
		{ "2031-04-05", now - 29228 },
		{ "8:07:08", now },
	};
	const char *const wrong[] = { "", "soon", "04/05/2031", "2031-02-30", "25:00", "06:07 x" };
	s64 ns;

	setenv("TZ", "EAST-2", 1);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(load_parse_time(cases[i].text, now * NS_PER_SEC, &ns, NULL), 0);
		assert_int_equal(ns, cases[i].seconds * NS_PER_SEC);
	}
	assert_int_equal(load_parse_time("2031-04-05t06:07:08.250z", 1, &ns, NULL), 0);
	assert_int_equal(ns, now * NS_PER_SEC + 250000000);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(load_parse_time(wrong[i], now * NS_PER_SEC, &ns, NULL), -EINVAL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_misuse),
		TEST(test_an_unwritable_output_fails_first_and_leaves_nothing),
		TEST(test_what_needs_a_timeline),
		TEST(test_a_pages_labels_stay_out_of_pprof),
		TEST(test_a_full_disk_costs_a_live_run_only_that_output),
		TEST(test_a_heaps_name_cannot_leave_the_folder),
		TEST(test_perfprofd_summary),
		cmocka_unit_test(test_times_as_typed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
