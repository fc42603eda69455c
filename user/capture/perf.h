/*
 * The perf events: on each CPU the samplers and a side-band ring.
 *
 * Samplers belong to CPUs, and BPF drops the samples that are not the target's. A sampler that
 * followed a task would restart its period in each new task, and never see one that is shorter. The
 * clock of a target that starts no tasks is the exception: see thread_clocks.h.
 */
#pragma once

#include "capture/engine.h"
#include "capture/queue.h"

struct perf_events;

/* Adds the rings to `epoll`. */
int perf_events_new(const struct capture_options *options, struct engine *engine, int cgroup_fd,
		    int epoll, struct perf_events **events, struct ktally_error *err);
void perf_events_free(struct perf_events *events);

/* Starts the clock that may run on threads. Call it once BPF knows the members. */
int perf_events_aim(struct perf_events *events, struct ktally_error *err);
/* Takes every side-band record, and moves that clock to the CPUs if the record calls for it. */
void perf_events_note(struct perf_events *events, const struct event *event);
/* Settles the count of what the threads' clocks have missed. */
void perf_events_stop(struct perf_events *events);

/* Whether the rings also carry records of processes that are not the target's. */
bool perf_events_unfiltered(const struct perf_events *events);

/* Adds the rings' memory, the records that they dropped, and the samples that were withheld. */
void perf_events_get_stats(const struct perf_events *events, struct capture_stats *stats);

/* Empties all the rings into `queue`. */
int perf_events_read(struct perf_events *events, struct queue *queue, struct ktally_error *err);

/* Opens events on CPUs that have come online. An EVENT_LOST stands for the records they missed. */
int perf_events_refresh(struct perf_events *events, struct queue *queue, struct ktally_error *err);

/* Whether this machine has the event at all. */
int perf_event_probe(const struct sampler *sampler, struct ktally_error *err);

/*
 * Asks for the records of a target process again. The kernel stops them when the process runs a
 * set-user-ID program. Does nothing if the privilege or the descriptors are lacking.
 */
void perf_events_adopt(struct perf_events *events, u32 pid);
