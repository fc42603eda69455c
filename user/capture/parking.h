/*
 * Stack records that wait for a binary's unwind table. The queue is bounded in bytes. Samples of
 * one thread have most of their stack in common, so equal pieces of records are stored only once.
 */
#pragma once

#include "bpf/shared.h"
#include "capture/interpreters.h"
#include "process/tracker.h"

struct parking;

struct parked {
	const struct stack_record *record; /* valid until the next call to the queue */
	const struct process *process;	   /* its mappings, as they were at the record's time */
	struct interpreter interpreter;
	bool overdue; /* its table has still not come */
};

struct parking *parking_new(struct binary_store *store, struct tracker *tracker, size_t limit);
void parking_free(struct parking *parking);

/* Copies a record of `size` bytes that needs the table of `binary`. Gives 0, -ENOSPC or -ENOMEM. */
int parking_add(struct parking *parking, const struct parked *parked, size_t size, u64 binary);

/* Makes the records ready whose tables have come, and those that are from before `deadline`. */
void parking_review(struct parking *parking, u64 deadline);
bool parking_has_ready(const struct parking *parking);

/*
 * Shows the first ready record, or gives -ENOENT or -ENOMEM. Then either let it go or, if it needs
 * another table, have it wait again.
 */
int parking_peek(struct parking *parking, struct parked *parked);
void parking_release(struct parking *parking);
int parking_wait_again(struct parking *parking, u64 binary);

/* The time of the oldest record, ready or not; UINT64_MAX if there is none. */
u64 parking_oldest(const struct parking *parking);
