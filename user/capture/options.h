/* What a capture is asked to do. */
#pragma once

#include "bpf/shared.h"
#include "capture/target.h"
#include "profile/event.h"

#define CAPTURE_MAX_SAMPLERS MAX_SAMPLERS

struct ruling {
	enum screen_verdict verdict;
	bool provisional; /* it rests on something that is not known yet */
};

/* Says which of the target's tasks are sampled. */
struct judge {
	/*
	 * It is first asked about a cgroup as a whole, with a NULL `command`, and only then may it
	 * answer VERDICT_BY_COMMAND. `age` is that of the first process that was seen there.
	 */
	struct ruling (*rule)(void *context, const char *cgroup, const char *command, u64 age);
	void *context;
};

struct capture_options {
	struct target target;
	const struct sampler *samplers; /* from sampler_parse() */
	size_t sampler_count;
	bool frame_pointers;   /* do not unwind by tables */
	bool no_stacks;	       /* the sampled address alone */
	bool timeline;	       /* each sample on its own, with its time and CPU */
	bool cgroups;	       /* samples say which cgroup they were taken in */
	bool idle;	       /* TARGET_MACHINE: sample idle CPUs too */
	bool spare_bystanders; /* events follow the target, and miss its short-lived tasks */
	u32 skipped_runtimes;  /* from runtimes_parse() */
	u64 min_off_cpu_ns;    /* shorter waits are not samples */
	u64 drain_interval_ns; /* how often events reach the sink; 0 for the default */
	size_t table_bytes;    /* kernel memory for unwind tables; 0 for the default */
	size_t ring_bytes;     /* 0 to follow the rate and the number of CPUs */
	u32 map_entries;       /* distinct stacks between two drains; 0 likewise */
	/* For a long run: the default sizes keep to shares of this, and drains are rare. Or 0. */
	u64 memory_budget;
	/* The command's own copy of the allocation sampler. If NULL, any that is mapped is probed.
	 */
	const char *heap_library;
	/* These two need `cgroups`. Without a judge, all of the target is sampled. */
	enum v1_controller v1_controller;
	const struct judge *judge;
	const struct ktally_log *log;
};

/* The clock that may run on the target's threads and not on CPUs; MAX_SAMPLERS if there is none. */
static inline u32 capture_thread_clock(const struct capture_options *options)
{
	enum target_kind kind = options->target.kind;
	bool fits = kind == TARGET_PROCESSES || kind == TARGET_THREADS ||
		    (kind == TARGET_COMMAND && options->spare_bystanders);

	for (u32 i = 0; fits && !options->target.cpus && i < options->sampler_count; i++) {
		if (options->samplers[i].unit == WEIGHT_CPU_NS)
			return i;
	}
	return MAX_SAMPLERS;
}
