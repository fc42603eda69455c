/* Reading the BPF ring, and handing each record to the part that it is for. */
#pragma once

#include "capture/samples.h"
#include "capture/verdicts.h"

struct dispatch;

struct dispatch_parts {
	struct engine *engine;
	struct live *live;
	struct scripts *scripts;
	struct stacks *stacks;
	struct samples *samples;
	struct heap_doubts *heap_doubts;
	struct cgroup_names *cgroups; /* may be NULL */
	struct verdicts *verdicts;    /* likewise */
};

int dispatch_new(const struct dispatch_parts *parts, struct dispatch **dispatch,
		 struct ktally_error *err);
void dispatch_free(struct dispatch *dispatch);

/*
 * Handles all records that were complete at `horizon`, each stack against the mappings of its own
 * time. The side-band must have been read since then.
 */
int dispatch_read(struct dispatch *dispatch, u64 horizon, struct ktally_error *err);

/* Whether this generation has so many new stacks, or keys in its count map, that it should end. */
bool dispatch_calls_for_drain(const struct dispatch *dispatch, u32 generation);
/* How many walks BPF has left to user space, since the start. */
u64 dispatch_deferred(const struct dispatch *dispatch);
