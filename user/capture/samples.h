/* Turning the kernel's counts into sample events, and keeping the books on them. */
#pragma once

#include "capture/cgroups.h"
#include "capture/stacks.h"

struct samples;

/* Events go to `out`. `cgroups` may be NULL. */
struct samples *samples_new(const struct capture_options *options, struct engine *engine,
			    struct stacks *stacks, struct cgroup_names *cgroups, struct queue *out);
void samples_free(struct samples *samples);

int samples_add_record(struct samples *samples, const struct sample_record *record,
		       struct ktally_error *err);
int samples_add_free(struct samples *samples, const struct heap_record *record,
		     struct ktally_error *err);

/*
 * Empties the count map of a generation that ended at `time`, and whose records have all been
 * read. With `cut_waits`, threads that are still blocked get a sample for their time so far.
 */
int samples_drain(struct samples *samples, u32 generation, u64 time, bool cut_waits,
		  struct ktally_error *err);

/* Emits the samples that have been waiting for a stack which is finished by now. */
int samples_release(struct samples *samples, struct ktally_error *err);

/* Of all drained generations. A sample that waits for its stack is not counted yet. */
const struct capture_stats *samples_stats(const struct samples *samples);
