/* The state behind live.h, and the steps that change it. Only live.c and live_*.c use this. */
#pragma once

#include "capture/copied_text.h"
#include "capture/live_parts.h"

/* What may be amiss with the tracked mappings of a process, because records were missed. */
enum doubt {
	DOUBT_NONE,
	DOUBT_INCOMPLETE, /* some may be missing */
	DOUBT_WRONG,	  /* some may have been replaced, so none can be trusted */
};

struct known_process {
	u64 identity; /* as BPF gives it; 0 before this incarnation's first sample */
	u64 epoch;    /* of its last sample */
	enum doubt doubt;
	u64 next_read; /* when /proc may be read again, for what is merely missing */
	bool large;    /* so that such readings are further apart than usual */
	/* Code that moves during a reading is missed. That is tried again sooner, at first. */
	u64 next_retry;
	u32 reads;
	u64 listed_at; /* for a process that was running already: when it was read */
	bool main_thread_gone;
	struct remap_event last_remap; /* all zeroes once it has mapped something else */
	/* Where other memory was last put over a file's code. It may yet be filled with a copy. */
	u64 covered_start, covered_end;
	u32 comparisons_left;
};

struct live {
	struct live_parts parts;
	struct tracker *tracker;
	struct queue pending;	/* records that have been read, and not applied */
	struct map known;	/* pid to struct known_process */
	u64 gap_start, gap_end; /* the latest span of time in which records were dropped */
	struct lookups lookups;
	struct copied_text copied_text;
	bool warned;
};

/* Empties the side-band rings into `pending`. */
int live_read_records(struct live *live, struct ktally_error *err);

/* Forgets what was known under this pid. NULL if out of memory. */
struct known_process *live_begin_incarnation(struct live *live, u32 pid);

/* Lets go of what BPF and the store keep for the process. */
void live_end_incarnation(struct live *live, u32 pid);

/* Starts the process afresh with no mappings, because no names are better than outdated ones. */
int live_drop_mappings(struct live *live, u32 pid, u64 time, bool keep_name,
		       struct ktally_error *err);

/* Describes a process for looking up what its thread `tid` has mapped at `time`. */
struct mapper live_mapper(const struct live *live, u32 pid, u32 tid, u64 time);

/* Applies an event to the tracker, and passes it on. */
int live_apply(struct live *live, const struct event *event, struct ktally_error *err);

/* The same for a mapping, whose binary is looked up unless it has one. */
int live_apply_mapping(struct live *live, const struct mapper *mapper,
		       const struct mmap_event *mmap, struct ktally_error *err);

/* The same for a list of mappings, which it frees. */
int live_apply_mappings(struct live *live, const struct mapper *mapper, mmap_list *list,
			struct ktally_error *err);

/* Whether the event is an exec, or the fork of a process. */
bool starts_incarnation(const struct event *event);

/* The addresses at which an event puts code. */
bool event_range(const struct event *event, u64 *start, u64 *end);

/*
 * /proc shows the present, but what is wanted is the process at `time`. This tells whether it may
 * since have become another program, changed with no record, or mapped code in [start, end).
 * The records must have been read after /proc was.
 */
bool live_has_moved_on(const struct live *live, u32 pid, u64 time, u64 start, u64 end);
