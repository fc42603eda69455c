/* The values of a sample's labels. */
#pragma once

#include "pipeline/builder.h"

#define RECENT_LABELS 256

/* Set the first two members, and leave the rest as zeroes. */
struct labeller {
	const struct builder_options *options;
	const struct tracker *tracker;

	/* A thread's samples mostly have the labels of its last one. */
	u64 generation;
	struct recent_labels {
		u64 generation, cgroup;
		const struct profile *profile;
		u32 pid, tid, cpu, traits;
		u32 labels;
	} recent[RECENT_LABELS];
};

/* Call it when a name may have changed, or a profile has gone. */
static inline void labeller_forget(struct labeller *labeller)
{
	labeller->generation++;
}

/* The id in `profile` of the labels that the options ask for, of a sample or lost event. */
u32 labels_of_event(struct labeller *labeller, const struct event *event, struct profile *profile);
