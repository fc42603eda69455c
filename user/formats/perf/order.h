/*
 * Puts records in time order. Records with equal times keep their order. A recording is a series of
 * sorted runs, one from each CPU's buffer in turn, so this merges runs instead of sorting records.
 */
#pragma once

#include "formats/perf/scanner.h"

struct timed_record {
	struct record record;
	u64 time;
	u32 attr, part; /* indices */
};

/* Starts as all zeroes. */
struct order {
	VEC(struct order_run) heap;
	struct order_block *block; /* the block that is being filled */
	size_t run_start;	   /* where the current run, not yet in the heap, starts in it */
	u64 last_time;		   /* of that run */
	u64 runs;		   /* made so far */
	struct order_block *spent; /* kept only for the record that was taken last */
	size_t size;		   /* bytes held */
	struct timed_record taken;
};

void order_free(struct order *order);

/* Copies the record, whose type must be one of the kernel's. Returns 0 or -ENOMEM. */
int order_add(struct order *order, const struct timed_record *record);

/* Takes the oldest record if its time is at most `limit`. It is valid until the next call. */
const struct timed_record *order_take(struct order *order, u64 limit);
