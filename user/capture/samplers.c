#include "capture/samplers.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "capture/uprobe_event.h"

#define DEFAULT_FREQUENCY 99
#define MIN_CLOCK_PERIOD_NS 10000 /* the kernel would quietly stretch a shorter one */

static const struct {
	const char *name, *alias;
	u32 type;
	u64 config;
} counters[] = {
	{ "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
	{ "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
};

static bool parse_counter(struct sampler *sampler)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		if (strcasecmp(sampler->name, counters[i].name) != 0 &&
		    (!counters[i].alias || strcasecmp(sampler->name, counters[i].alias) != 0))
			continue;
		sampler->name = counters[i].name;
		sampler->type = counters[i].type;
		sampler->config = counters[i].config;
		return true;
	}
	return false;
}

/* Such as LLC-load-misses. Gives false once the index is past the last of them. */
static bool cache_event_at(size_t index, char name[SAMPLER_NAME_SIZE], u64 *config)
{
	/* The lists are in the order of the kernel's numbers. */
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[][2] = { { "loads", "load-misses" },
						   { "stores", "store-misses" },
						   { "prefetches", "prefetch-misses" } };
	u64 result = index % 2, access = index / 2 % ARRAY_SIZE(accesses);
	u64 cache = index / 2 / ARRAY_SIZE(accesses);

	if (cache >= ARRAY_SIZE(caches))
		return false;
	snprintf(name, SAMPLER_NAME_SIZE, "%s-%s", caches[cache], accesses[access][result]);
	*config = cache | access << 8 | result << 16;
	return true;
}

static bool parse_cache_event(struct sampler *sampler)
{
	char name[SAMPLER_NAME_SIZE];
	u64 config;

	for (size_t i = 0; cache_event_at(i, name, &config); i++) {
		if (strcasecmp(sampler->name, name) != 0)
			continue;
		sampler->type = PERF_TYPE_HW_CACHE;
		sampler->config = config;
		return true;
	}
	return false;
}

bool sampler_name_at(size_t index, char name[SAMPLER_NAME_SIZE])
{
	static const char *const own[] = { "off-cpu", "alloc" };
	size_t counter = index - ARRAY_SIZE(own);
	u64 config;

	if (index >= ARRAY_SIZE(own) && counter >= ARRAY_SIZE(counters))
		return cache_event_at(counter - ARRAY_SIZE(counters), name, &config);
	snprintf(name, SAMPLER_NAME_SIZE, "%s",
		 index < ARRAY_SIZE(own) ? own[index] : counters[counter].name);
	return true;
}

/* Such as r01c2. */
static bool parse_raw_event(struct sampler *sampler)
{
	size_t digits =
		sampler->name[0] == 'r' ? strspn(sampler->name + 1, "0123456789abcdefABCDEF") : 0;

	if (!digits || digits > 16 || sampler->name[1 + digits])
		return false;
	sampler->type = PERF_TYPE_RAW;
	sampler->config = strtoull(sampler->name + 1, NULL, 16);
	return true;
}

static int set_rate(struct sampler *sampler, u64 frequency, u64 period, struct ktally_error *err)
{
	bool software = sampler->type == PERF_TYPE_SOFTWARE;
	bool clock = software && sampler->config <= PERF_COUNT_SW_TASK_CLOCK;

	if (frequency)
		sampler->frequency = frequency;
	else if (period || (software && !clock))
		sampler->period = period ?: 1;
	else
		sampler->frequency = DEFAULT_FREQUENCY;
	if (!clock)
		return 0;
	sampler->unit = WEIGHT_CPU_NS;
	if (sampler->frequency)
		sampler->period = NS_PER_SEC / sampler->frequency;
	if (sampler->period < MIN_CLOCK_PERIOD_NS)
		return error_set(err, -EINVAL,
				 "the period of %s is in nanoseconds, and %" PRIu64
				 " is too short: the least is %d, which is 100000 Hz",
				 sampler->name, sampler->period, MIN_CLOCK_PERIOD_NS);
	return 0;
}

int sampler_parse(const char *name, u64 frequency, u64 period, tracepoint_finder *find_tracepoint,
		  struct sampler *sampler, struct ktally_error *err)
{
	const char *colon = strchr(name, ':');
	u32 id = 0;
	int ret;

	*sampler = (struct sampler){ .name = name };
	if (strcasecmp(name, "off-cpu") == 0) {
		*sampler = (struct sampler){ .name = "off-cpu",
					     .type = PERF_TYPE_SOFTWARE,
					     .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					     .period = 1,
					     .unit = WEIGHT_OFF_CPU_NS };
		return 0;
	}
	if (strcasecmp(name, "alloc") == 0) {
		*sampler = (struct sampler){ .name = "alloc",
					     .type = SAMPLER_UPROBE,
					     .period = DEFAULT_ALLOC_BYTES,
					     .unit = WEIGHT_BYTES };
		return 0;
	}
	if (uprobe_event_is_named(name)) {
		sampler->type = SAMPLER_UPROBE;
		sampler->period = period ?: 1;
		return uprobe_event_check(name, err);
	}
	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "ukhpPGH")])
		return error_set(
			err, -EINVAL,
			"the event '%s' has a modifier, and ktally takes none: leave out '%s'",
			name, colon);
	if (colon && find_tracepoint) {
		ret = find_tracepoint(name, &id, err);
		sampler->type = PERF_TYPE_TRACEPOINT;
		sampler->config = id;
		sampler->period = period ?: 1;
		return ret;
	}
	if (parse_counter(sampler) || parse_cache_event(sampler) || parse_raw_event(sampler))
		return set_rate(sampler, frequency, period, err);
	return error_set(
		err, -EINVAL,
		"unknown event '%s': use cpu-clock, off-cpu, alloc, a name from 'ktally help "
		"events' such as page-faults or cycles, or a tracepoint as GROUP:NAME",
		name);
}

void sampler_set_alloc_bytes(struct sampler *sampler, u64 bytes)
{
	if (sampler->unit == WEIGHT_BYTES && bytes)
		sampler->period = UINT64_C(1) << (63 - __builtin_clzll(bytes));
}
