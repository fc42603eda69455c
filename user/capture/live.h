/*
 * The target's processes as they are right now, from side-band records and /proc. It runs ahead of
 * the event stream, because binaries must be opened and deferred stacks finished at once.
 */
#pragma once

#include "capture/perf.h"
#include "capture/tables.h"

struct live;

struct live_parts {
	struct binary_store *store;
	struct engine *engine;
	struct perf_events *perf;
	struct tables *tables;
	struct queue *out; /* gets each event once it is applied, with its binary held */
	const struct ktally_log *log;
};

struct live *live_new(const struct live_parts *parts);
void live_free(struct live *live);

/* Learns of a process that was there before the side-band was, which `time` must precede. */
int live_add_process(struct live *live, u32 pid, u64 time, struct ktally_error *err);

/* Empties the side-band rings. */
int live_read(struct live *live, struct ktally_error *err);
/* Applies the records that have been read, up to `time`. */
int live_advance(struct live *live, u64 time, struct ktally_error *err);
/* Whether records have been read and not applied. */
bool live_is_behind(const struct live *live);

/*
 * The process that a stack was taken in; NULL if nothing is known of it. Reads /proc if records
 * were missed, as a `pc` in no mapping suggests.
 */
int live_find(struct live *live, const struct stack_record *record, u64 pc,
	      const struct process **process, struct ktally_error *err);

/* Follows CPUs that have come online. */
int live_refresh(struct live *live, struct ktally_error *err);
/* Forgets processes that are long gone. */
void live_sweep(struct live *live, u64 time);

u64 live_lost_records(const struct live *live);
