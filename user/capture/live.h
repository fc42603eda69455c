/*
 * The target's processes, kept up to date from side-band records and /proc. This view is ahead of
 * the event stream, which waits for the next drain: a binary has to be opened while its process is
 * still there, and a deferred stack needs the mappings as soon as it arrives.
 */
#pragma once

#include "capture/live_parts.h"

struct live;

struct live *live_new(const struct live_parts *parts);
void live_free(struct live *live);

/* Reads a process that was running already. `time` must be earlier than all records. */
int live_add_process(struct live *live, u32 pid, u64 time, struct ktally_error *err);

/* Empties the side-band rings. */
int live_read(struct live *live, struct ktally_error *err);
/* Applies the records that have been read, up to `time`. */
int live_advance(struct live *live, u64 time, struct ktally_error *err);
/* Whether records have been read and not applied. */
bool live_is_behind(const struct live *live);

/*
 * The process that a stack was taken in; NULL if nothing is known of it. Reads /proc if records
 * were missed, or seem to have been because `pc` lies in no mapping.
 */
int live_find(struct live *live, const struct stack_record *record, u64 pc,
	      const struct process **process, struct ktally_error *err);

/* The tracker that those processes belong to. */
struct tracker *live_tracker(const struct live *live);

/* Follows CPUs that have come online, and changes in the target. */
int live_refresh(struct live *live, struct ktally_error *err);
/* Forgets processes that are long gone. */
void live_sweep(struct live *live, u64 time);
