/*
 * The perf events: on each CPU the samplers and a side-band ring.
 *
 * Samplers belong to CPUs, and BPF drops what is not the target's. An event that followed a task
 * would start each new one on a full period, and so never see one that lives for less.
 */
#pragma once

#include "capture/engine.h"
#include "capture/queue.h"

struct perf_events;

/* Adds the rings to `epoll`. */
int perf_events_new(const struct capture_options *options, struct engine *engine, int cgroup_fd,
		    int epoll, struct perf_events **events, struct ktally_error *err);
void perf_events_free(struct perf_events *events);

/* Whether the rings also carry records of processes that are not the target's. */
bool perf_events_unfiltered(const struct perf_events *events);

/* The bytes of the rings. */
u64 perf_events_memory(const struct perf_events *events);

int perf_events_read(struct perf_events *events, struct queue *queue, struct ktally_error *err);

/* Follows CPUs that have come online. Their records since then are missing: an EVENT_LOST. */
int perf_events_refresh(struct perf_events *events, struct queue *queue, struct ktally_error *err);

/* Whether this machine has the event at all. */
int perf_event_probe(const struct sampler *sampler, struct ktally_error *err);

/*
 * Follows a target process that has no events: the kernel ends them when a set-user-ID program
 * is run. Does nothing without the privilege or the descriptors.
 */
void perf_events_adopt(struct perf_events *events, u32 pid);
