/* Drains that come before their time. The interval is an hour here, so no other drain can come. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/samplers.h"
#include "capture/sizes.h"

#define LEVELS 13
#define MIB (UINT64_C(1) << 20)

static struct ktally_error err;
static struct sampler faults;
static char *page;
static void *volatile frame;
static void (*volatile turns[2])(u32 path, int levels);

/* A function that asks for its frame's address has a frame pointer. */
#define TURN(name, offset)                                                                         \
	static void name(u32 path, int levels)                                                     \
	{                                                                                          \
		if (levels)                                                                        \
			turns[path & 1](path >> 1, levels - 1);                                    \
		else                                                                               \
			page[offset] = 1;                                                          \
		frame = __builtin_frame_address(0);                                                \
	}
TURN(left, 0)
TURN(right, 1)

/* Between two stops, takes `repeats` page faults in each of so many different stacks. */
static pid_t start_child(u32 stacks, u32 repeats)
{
	pid_t child = fork();

	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	turns[0] = left;
	turns[1] = right;
	raise(SIGSTOP);
	for (u32 i = 0; i < stacks * repeats; i++) {
		turns[0](i / repeats, LEVELS);
		madvise(page, 1, MADV_DONTNEED);
	}
	raise(SIGSTOP);
	_exit(0);
}

static int on_begin(UNUSED void *context, UNUSED const struct stream_info *info,
		    UNUSED struct ktally_error *error)
{
	return 0;
}

/* The child's mappings wait in the queue from the start, so any drain sends some events. */
static int on_event(void *heard, UNUSED const struct event *event,
		    UNUSED struct ktally_error *error)
{
	*(bool *)heard = true;
	return 0;
}

/* Whether the capture drains when it first looks, after the child's work. */
static bool drains(u32 stacks, u32 repeats, u32 map_entries)
{
	u32 child = (u32)start_child(stacks, repeats);
	struct capture_options options = {
		.target = { TARGET_PROCESSES, .pids = &child, .pid_count = 1 },
		.samplers = &faults,
		.sampler_count = 1,
		.frame_pointers = true,
		.drain_interval_ns = 3600 * NS_PER_SEC,
		.ring_bytes = 32 * MIB, /* a quarter of it holds every stack */
		.map_entries = map_entries,
		.memory_budget = 16 * MIB,
	};
	struct binary_store *store = binary_store_new(&(struct binary_store_options){ 0 });
	bool heard, drained;
	struct event_sink sink = { .context = &heard, .begin = on_begin, .event = on_event };
	struct capture *capture = NULL;
	struct capture_stats stats;
	u64 time;

	assert_int_equal(sizes_choose(&options, 1, 1).drain_stacks, 4096);
	assert_int_equal(waitpid((pid_t)child, NULL, WUNTRACED), child);
	if (capture_new(&options, store, &capture, &err) || capture_start(capture, &sink, &err))
		fail_msg("%s", err.message);
	heard = false;
	kill((pid_t)child, SIGCONT);
	assert_int_equal(waitpid((pid_t)child, NULL, WUNTRACED), child);
	assert_int_equal(capture_service(capture, &err), 0);
	drained = heard;
	assert_int_equal(capture_flush(capture, &time, &err), 0);
	capture_get_stats(capture, &stats);
	capture_free(capture);
	binary_store_free(store);
	kill((pid_t)child, SIGKILL);
	waitpid((pid_t)child, NULL, 0);
	assert_int_equal(stats.recorded, stats.taken);
	/* The child has other faults, but far fewer. */
	assert_in_range(stats.recorded, stacks * repeats, stacks * repeats + 999);
	return drained;
}

static void need_root(void)
{
	if (geteuid() != 0 && strcmp(getenv("CI") ?: "", "true") != 0) {
		print_message("needs root\n");
		skip();
	}
}

/* A map of this size calls for no drain, unless the machine has thousands of CPUs. */
#define LARGE_MAP (1 << 16)

static void few_stacks_wait_for_the_interval(UNUSED void **state)
{
	need_root();
	assert_false(drains(10, 500, LARGE_MAP));
}

static void many_new_stacks_are_drained_early(UNUSED void **state)
{
	need_root();
	assert_true(drains(5000, 1, LARGE_MAP));
}

static void a_count_map_that_fills_is_drained_early(UNUSED void **state)
{
	need_root();
	assert_true(drains(1000, 2, 1));
}

static int setup(UNUSED void **state)
{
	return sampler_parse("page-faults", 0, 1, NULL, &faults, &err);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_stacks_wait_for_the_interval),
		cmocka_unit_test(many_new_stacks_are_drained_early),
		cmocka_unit_test(a_count_map_that_fills_is_drained_early),
	};

	return cmocka_run_group_tests(tests, setup, NULL);
}
