#include "process/tracker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/replay.h"
#include "tests/unit/feed.h"

/* Above the kernel's greatest pid. */
#define NO_SUCH_PID 5000000

static struct binary_store *store;
static struct tracker *tracker;
static struct feed feed;

static int apply(void *context, const struct event *event, struct ktally_error *err)
{
	return tracker_apply(context, event, err);
}

static int setup(UNUSED void **state)
{
	static const struct binary_store_options options;

	store = binary_store_new(&options);
	tracker = tracker_new(store);
	feed = (struct feed){ .sink = { .context = tracker, .event = apply } };
	return 0;
}

static int teardown(UNUSED void **state)
{
	tracker_free(tracker);
	binary_store_free(store);
	return 0;
}

static const char *path_of(const struct mapping *mapping)
{
	return mapping ? mapping->path : "none";
}

static const char *path_at(u32 pid, u64 address)
{
	return path_of(process_find(tracker_process(tracker, pid), address));
}

static const char *main_path(u32 pid)
{
	return path_of(process_main_mapping(tracker_process(tracker, pid)));
}

static const char *name_of(u32 pid, u32 tid)
{
	return process_thread_name(tracker_process(tracker, pid), tid) ?: "none";
}

static u64 incarnation(u32 pid)
{
	return process_incarnation(tracker_process(tracker, pid));
}

/* Lets time pass, and gives the tracker an occasion to forget. */
static void wait_a_minute(void)
{
	feed.time += 60 * NS_PER_SEC;
	feed_exit(&feed, 999999, 999999);
}

enum {
	MODEL_PROCESSES = 6,
	MODEL_SIZE = 200
};

struct cell {
	int file; /* 0 if nothing is mapped */
	u64 offset;
};

static void assert_matches_model(const struct tracker *checked, u32 pid, const struct cell *cells)
{
	for (u64 address = 0; address < MODEL_SIZE; address++) {
		const struct mapping *mapping =
			process_find(tracker_process(checked, pid), address);

		assert_int_equal(mapping ? atoi(mapping->path + 1) : 0, cells[address].file);
		if (mapping)
			assert_int_equal(address - mapping->start + mapping->offset,
					 cells[address].offset);
	}
}

static void replay_sample(struct tracker *copy, u32 pid, u64 address, struct map *sent)
{
	struct event event = { .type = EVENT_SAMPLE,
			       .pid = pid,
			       .sample = { .user = &address, .user_depth = 1 } };
	struct event_sink sink = { copy, .event = apply };

	assert_int_equal(tracker_replay_sample(tracker, &event, sent, &sink, NULL), 0);
}

static void test_random_changes_match_a_plain_array_and_replay(UNUSED void **state)
{
	static struct cell model[MODEL_PROCESSES][MODEL_SIZE];
	struct tracker *copy = tracker_new(store);
	struct map sent = { 0 };
	unsigned seed = 1;

	for (int step = 0; step < 6000; step++) {
		u32 pid = rand_r(&seed) % MODEL_PROCESSES, other = rand_r(&seed) % MODEL_PROCESSES;
		u64 start = rand_r(&seed) % MODEL_SIZE, offset = rand_r(&seed) % 1000;
		u64 size = 1 + rand_r(&seed) % (step % 16 ? 6 : 80);
		int choice = rand_r(&seed) % 100, file = 1 + rand_r(&seed) % 9;
		char path[16];

		if (choice == 0) {
			feed_exec(&feed, pid, "new");
			memset(model[pid], 0, sizeof(model[pid]));
		} else if (choice < 8 && pid != other) {
			feed_fork(&feed, other, other, pid, pid);
			memcpy(model[pid], model[other], sizeof(model[pid]));
		} else {
			snprintf(path, sizeof(path), "/%d", file);
			feed_mmap(&feed, pid, start, size, offset, path);
			for (u64 i = 0; i < size && start + i < MODEL_SIZE; i++)
				model[pid][start + i] = (struct cell){ file, offset + i };
		}
		assert_matches_model(tracker, pid, model[pid]);
		assert_matches_model(tracker, other, model[other]);
	}
	assert_int_equal(
		tracker_replay(tracker, 1, &(struct event_sink){ copy, .event = apply }, NULL), 0);
	for (u32 pid = 0; pid < MODEL_PROCESSES; pid++) {
		for (u64 address = 0; address < MODEL_SIZE; address++)
			replay_sample(copy, pid, address, &sent);
		assert_matches_model(copy, pid, model[pid]);
		assert_string_equal(path_of(process_main_mapping(tracker_process(copy, pid))),
				    main_path(pid));
	}
	map_free(&sent);
	tracker_free(copy);
}

static void test_a_changed_mapping_has_a_new_serial(UNUSED void **state)
{
	const struct process *process;
	u64 whole;

	feed_mmap(&feed, 1, 0x1000, 0x3000, 0, "/a");
	whole = process_find(tracker_process(tracker, 1), 0x1000)->serial;
	feed_mmap(&feed, 1, 0x2000, 0x1000, 0, "/b");
	process = tracker_process(tracker, 1);
	assert_int_not_equal(process_find(process, 0x1000)->serial, whole);
	assert_int_not_equal(process_find(process, 0x3000)->serial, whole);
}

static void test_empty_and_wrapping_ranges(UNUSED void **state)
{
	feed_mmap(&feed, 1, 0x1000, 0, 0, "/empty");
	feed_mmap(&feed, 1, UINT64_MAX - 10, 0x1000, 0, "/top");
	assert_string_equal(path_at(1, 0x1000), "none");
	assert_string_equal(path_at(1, UINT64_MAX - 1), "/top");
	assert_string_equal(path_at(1, 0), "none");
}

static void test_exec_and_pid_reuse_begin_incarnations(UNUSED void **state)
{
	struct event guessed = { .type = EVENT_COMM,
				 .comm = { .name = "b", .exec = true, .keeps_mappings = true } };
	u64 seen[4];

	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/a");
	seen[0] = incarnation(1);
	feed_comm(&feed, 1, 1, "renamed");
	assert_int_equal(incarnation(1), seen[0]);
	feed_event(&feed, 1, 1, guessed);
	seen[1] = incarnation(1);
	assert_string_equal(path_at(1, 0x1000), "/a");
	assert_string_equal(main_path(1), "none");
	feed_exec(&feed, 1, "c");
	seen[2] = incarnation(1);
	assert_string_equal(path_at(1, 0x1000), "none");
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/c");
	feed_fork(&feed, 7, 7, 1, 1);
	seen[3] = incarnation(1);
	assert_string_equal(path_at(1, 0x1000), "none");
	assert_string_equal(name_of(1, 1), "none");
	for (int i = 1; i < 4; i++)
		assert_true(seen[i] > seen[i - 1]);
}

static void test_names_come_from_the_thread_that_forked(UNUSED void **state)
{
	feed_exec(&feed, 1, "server");
	feed_fork(&feed, 1, 1, 1, 2);
	assert_string_equal(name_of(1, 2), "server");
	feed_comm(&feed, 1, 2, "worker");
	feed_fork(&feed, 1, 2, 3, 3);
	assert_string_equal(name_of(1, 1), "server");
	assert_string_equal(name_of(3, 3), "worker");
}

static void test_workers_outlive_the_main_thread(UNUSED void **state)
{
	feed_comm(&feed, 1, 1, "main");
	feed_comm(&feed, 1, 2, "worker");
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/a");
	feed_exit(&feed, 1, 1);
	wait_a_minute();
	assert_false(process_has_exited(tracker_process(tracker, 1)));
	assert_string_equal(name_of(1, 1), "main");
	feed_exit(&feed, 1, 2);
	assert_true(process_has_exited(tracker_process(tracker, 1)));
	assert_string_equal(path_at(1, 0x1000), "/a");
	assert_string_equal(name_of(1, 2), "worker");
	wait_a_minute();
	assert_null(tracker_process(tracker, 1));
}

static void test_samples_keep_a_process_that_seems_to_have_ended(UNUSED void **state)
{
	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/a");
	feed_exit(&feed, 1, 1);
	for (int second = 0; second < 30; second++) {
		feed.time += NS_PER_SEC;
		feed_sample(&feed, 1, (struct sample_event){ .ip = 0x1000 });
		feed_exit(&feed, 2, 2);
	}
	assert_string_equal(path_at(1, 0x1000), "/a");
}

static void test_main_mapping_rule(UNUSED void **state)
{
	static const char *const others[] = {
		"/lib/ld.so", "/lib/libc.so.6", "/a.so (deleted)", "/m.ko",	     "//anon",
		"[vdso]",     "[anon:x]",	"/memfd:x",	   "/j/classes.jsa", "/dev/zero",
	};
	struct mmap_event data = { .start = 0x100, .size = 1, .path = "/data", .prot = PROT_READ };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		feed_mmap(&feed, 1, 0x1000 * (i + 1), 0x1000, 0, others[i]);
	feed_event(&feed, 1, 1, (struct event){ .type = EVENT_MMAP, .mmap = data });
	assert_string_equal(main_path(1), "none");
	feed_mmap(&feed, 1, 0x100000, 0x1000, 0, "/bin/first");
	feed_mmap(&feed, 1, 0x200000, 0x1000, 0, "/bin/second");
	assert_string_equal(main_path(1), "/bin/first");
	feed_mmap(&feed, 1, 0x8048000, 0x1000, 0, "/bin/fixed");
	feed_fork(&feed, 1, 1, 2, 2);
	assert_string_equal(main_path(2), "/bin/fixed");

	feed_mmap(&feed, 3, 0x400000, 0x200000, 0, "");
	feed_mmap(&feed, 3, 0x600000, 0x1000, 0x200000, "/bin/huge");
	assert_string_equal(main_path(3), "/bin/huge");
	assert_int_equal(process_main_mapping(tracker_process(tracker, 3))->start, 0x400000);
}

static void test_generated_kernel_code_and_cgroups_come_and_go(UNUSED void **state)
{
	struct event code = { .type = EVENT_KSYMBOL,
			      .ksymbol = {
				      .start = 0xffffffffc0000000, .size = 9, .name = "bpf" } };

	feed_event(&feed, 0, 0, code);
	assert_string_equal(path_at(KERNEL_PID, code.ksymbol.start + 8), "bpf");
	code.ksymbol.removed = true;
	feed_event(&feed, 0, 0, code);
	assert_string_equal(path_at(KERNEL_PID, code.ksymbol.start + 8), "none");

	feed_event(&feed, 0, 0, (struct event){ .type = EVENT_CGROUP, .cgroup = { 5, "/first" } });
	feed_event(&feed, 0, 0, (struct event){ .type = EVENT_CGROUP, .cgroup = { 5, "/later" } });
	assert_string_equal(tracker_cgroup_path(tracker, 5), "/first");
	feed_event(&feed, 0, 0, (struct event){ .type = EVENT_CGROUP, .cgroup.id = 5 });
	assert_null(tracker_cgroup_path(tracker, 5));
}

static void test_replay_keeps_threads_and_exits(UNUSED void **state)
{
	struct tracker *copy = tracker_new(store);

	feed_exec(&feed, 1, "main");
	feed_comm(&feed, 1, 2, "worker");
	feed_exit(&feed, 1, 1);
	feed_exec(&feed, 3, "gone");
	feed_exit(&feed, 3, 3);
	assert_int_equal(
		tracker_replay(tracker, 1, &(struct event_sink){ copy, .event = apply }, NULL), 0);
	tracker_free(tracker);
	feed.sink.context = tracker = copy;
	assert_string_equal(name_of(1, 2), "worker");
	assert_false(process_has_exited(tracker_process(tracker, 1)));
	assert_true(process_has_exited(tracker_process(tracker, 3)));
	feed_exit(&feed, 1, 2);
	assert_true(process_has_exited(tracker_process(tracker, 1)));
}

static void test_a_sweep_ends_only_what_is_gone(UNUSED void **state)
{
	feed_exec(&feed, getpid(), "self");
	feed_exec(&feed, NO_SUCH_PID, "gone");
	feed_mmap(&feed, KERNEL_PID, 0xffffffff81000000, 0x1000, 0, "[kernel.kallsyms]_text");
	tracker_sweep(tracker, feed.time);
	assert_true(process_has_exited(tracker_process(tracker, NO_SUCH_PID)));
	tracker_sweep(tracker, feed.time + 60 * NS_PER_SEC);
	assert_null(tracker_process(tracker, NO_SUCH_PID));
	assert_string_equal(name_of(getpid(), getpid()), "self");
	assert_string_equal(main_path(KERNEL_PID), "[kernel.kallsyms]_text");
}

/* Copying the space at each fork, or shifting an array at each mapping, would take minutes. */
static void test_many_forks_of_a_large_process(UNUSED void **state)
{
	u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (u64 i = 60000; i > 0; i--)
		feed_mmap(&feed, 1, i << 12, 0x1000, 0, "/parent");
	for (u32 pid = 2; pid < 10002; pid++) {
		feed_fork(&feed, 1, 1, pid, pid);
		feed_mmap(&feed, pid, (u64)pid << 12, 0x800, 0, "/child");
	}
	assert_string_equal(path_at(5000, 5000 << 12), "/child");
	assert_string_equal(path_at(5001, 5000 << 12), "/parent");
	assert_in_range(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start, 0, 4 * NS_PER_SEC);
}

static void test_churn_leaves_few_processes_and_releases_binaries(UNUSED void **state)
{
	size_t known = 0;
	u64 binary;

	feed_mmap(&feed, 1, 0x1000, 0x1000, 0, "/once");
	binary = process_find(tracker_process(tracker, 1), 0x1000)->binary;
	binary_store_trim(store, 0);
	assert_true(binary_exists(store, binary));
	for (u32 pid = 1; pid < 30000; pid++) {
		feed_mmap(&feed, pid, 0x2000, 0x1000, 0, "/short");
		feed_exit(&feed, pid, pid);
	}
	for (u32 pid = 1; pid < 30000; pid++)
		known += tracker_process(tracker, pid) != NULL;
	assert_in_range(known, 1000, 5000);
	binary_store_trim(store, 0);
	assert_false(binary_exists(store, binary));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_random_changes_match_a_plain_array_and_replay),
		TEST(test_a_changed_mapping_has_a_new_serial),
		TEST(test_empty_and_wrapping_ranges),
		TEST(test_exec_and_pid_reuse_begin_incarnations),
		TEST(test_names_come_from_the_thread_that_forked),
		TEST(test_workers_outlive_the_main_thread),
		TEST(test_samples_keep_a_process_that_seems_to_have_ended),
		TEST(test_main_mapping_rule),
		TEST(test_generated_kernel_code_and_cgroups_come_and_go),
		TEST(test_replay_keeps_threads_and_exits),
		TEST(test_a_sweep_ends_only_what_is_gone),
		TEST(test_many_forks_of_a_large_process),
		TEST(test_churn_leaves_few_processes_and_releases_binaries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
