/* Turns a tracker's state back into events, so that a sink can join a stream in the middle. */
#pragma once

#include "process/tracker.h"

/* Sends sink->event the cgroups, the kernel, and each process with its threads and main mapping. */
int tracker_replay(const struct tracker *tracker, u64 time, const struct event_sink *sink,
		   struct ktally_error *err);

/*
 * Processes may have a great many other mappings, so those are sent just before a sample that needs
 * them. `sent` starts empty, and remembers which the sink has had.
 */
int tracker_replay_sample(const struct tracker *tracker, const struct event *event,
			  struct map *sent, const struct event_sink *sink,
			  struct ktally_error *err);
