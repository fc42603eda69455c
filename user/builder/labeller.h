/* The values of a sample's labels. */
#pragma once

#include "builder/options.h"

#define RECENT_LABELS 256

/* Set the first two members, and leave the rest as zeroes. */
struct labeller {
	const struct builder_options *options;
	const struct tracker *tracker;

	/* A cache: a thread's sample usually has the same labels as its previous one. */
	u64 generation;
	struct recent_labels {
		u64 generation, cgroup, time;
		const struct profile *profile;
		u32 pid, tid, cpu, traits;
		u32 labels;
	} recent[RECENT_LABELS];
};

/* Empties the cache. Call it when a name may have changed, or a profile has been freed. */
static inline void labeller_forget(struct labeller *labeller)
{
	labeller->generation++;
}

/*
 * Adds the labels that the options ask for to `profile`, for a sample or a loss. Returns their id.
 * `time` is the value for timestamp_ns.
 */
u32 labels_of_event(struct labeller *labeller, const struct event *event, u64 time,
		    struct profile *profile);
