/* The options that `record` and `top` share: whom to sample, and how. */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "capture/capture.h"
#include "cli/target.h"

enum {
	OPTION_IDLE = 0x2000,
	OPTION_MIN_OFF_CPU,
	OPTION_ALLOC_BYTES,
	OPTION_UNWIND,
	OPTION_CALL_GRAPH,
	OPTION_RUNTIMES,
	OPTION_SPARE,
	OPTION_MAP_ENTRIES,
	OPTION_RING,
	OPTION_TABLE,
};

#define SAMPLING_SHORT_OPTIONS "e:F:c:g" TARGET_SHORT_OPTIONS
/* clang-format off */
#define SAMPLING_LONG_OPTIONS \
	TARGET_LONG_OPTIONS, \
	{ "idle", no_argument, NULL, OPTION_IDLE }, \
	{ "event", required_argument, NULL, 'e' }, \
	{ "frequency", required_argument, NULL, 'F' }, \
	{ "period", required_argument, NULL, 'c' }, \
	{ "min-off-cpu", required_argument, NULL, OPTION_MIN_OFF_CPU }, \
	{ "alloc-bytes", required_argument, NULL, OPTION_ALLOC_BYTES }, \
	{ "unwind", required_argument, NULL, OPTION_UNWIND }, \
	{ "runtimes", required_argument, NULL, OPTION_RUNTIMES }, \
	{ "spare-bystanders", no_argument, NULL, OPTION_SPARE }, \
	{ "map-entries", required_argument, NULL, OPTION_MAP_ENTRIES }, \
	{ "ring-kb", required_argument, NULL, OPTION_RING }, \
	{ "table-kb", required_argument, NULL, OPTION_TABLE }, \
	{ "call-graph", required_argument, NULL, OPTION_CALL_GRAPH }
#define SAMPLING_HELP \
	"Target:\n" \
	TARGET_HELP \
	"      --idle               with -a, sample idle CPUs too\n" \
	"\n" \
	"Sampling:\n" \
	"  -e, --event EVENT,...    cpu-clock (the default), off-cpu, alloc, a software or\n" \
	"                           hardware event by perf's name, a tracepoint as GROUP:NAME,\n" \
	"                           uprobe:PATH:SYMBOL, or usdt:PATH:PROVIDER:NAME\n" \
	"  -F, --frequency HZ       samples a second on each CPU (99)\n" \
	"  -c, --period COUNT       one sample every so many events; nanoseconds for a clock\n" \
	"      --min-off-cpu DURATION  leave out shorter waits, such as 100us\n" \
	"      --alloc-bytes SIZE   with alloc: the mean bytes for each sample, rounded down\n" \
	"                           to a power of two; 1 takes every allocation (512K)\n" \
	"      --unwind auto|fp     by unwind tables, or by frame pointers alone\n" \
	"      --call-graph dwarf|fp|lbr\n" \
	"                           perf's way to say that: fp is fp, and the others are auto\n" \
	"  -g                       for perf's users; stacks are always taken\n" \
	RUNTIMES_HELP \
	"      --spare-bystanders   never interrupt others, even if that misses short processes\n"
#define BUFFERS_HELP \
	"Buffers, which otherwise follow the rate and the machine:\n" \
	"      --map-entries COUNT  distinct stacks between two drains\n" \
	"      --ring-kb KIB        for new stacks, deferred samples and the timeline\n" \
	"      --table-kb KIB       for unwind tables\n"
/* clang-format on */

/* Starts as all zeroes. */
struct sampling_options {
	struct cli_target target;
	struct capture_options capture; /* everything except the target */
	struct sampler samplers[CAPTURE_MAX_SAMPLERS];
	VEC(const char *) events;
	struct arena text;
	u64 frequency, period, alloc_bytes;
	bool heap; /* allocations are among the events */
	char heap_library[PATH_MAX];
};

/* These return 0, or print the problem and return an exit status. `command` is for the message. */
int sampling_option(struct sampling_options *options, const char *command, int option);
/* `rest` is what follows the options. */
int sampling_finish_target(struct sampling_options *options, const char *command, char **rest);
int sampling_finish_events(struct sampling_options *options, const char *command);

/* Calls cli_target_prepare(), and then makes the capture. */
int sampling_open(struct sampling_options *options, struct binary_store *store,
		  struct capture **capture, struct ktally_error *err);

/* Free the capture first. */
void sampling_options_free(struct sampling_options *options);
