/*
 * The logic of an exporter's thread: which window goes next, how many requests may be under way,
 * what an answer means for their parts, and how long to wait after a failure.
 */
#pragma once

#include "agent/upload.h"

struct courier;

enum push_fate {
	PUSH_DELIVERED,
	PUSH_REFUSED, /* in whole or in part */
	PUSH_EXPIRED,
	PUSH_UNREADABLE,
	PUSH_FATE_COUNT,
};

struct push_stats {
	u64 requests[UPLOAD_RESULT_COUNT];
	u64 windows[PUSH_FATE_COUNT];
	u64 samples, bytes; /* that the server accepted */
	u64 refused_samples;
	u64 unconfirmed_samples; /* in requests of which the server stored an unknown share */
};

/* It adds to `stats`. All that it is given must outlive it. NULL if out of memory. */
struct courier *courier_new(const struct backend *backend, struct spool *spool,
			    struct uploader *uploader, const struct ktally_log *log,
			    struct push_stats *stats);
/* Cancels what is under way. Accepts NULL. */
void courier_free(struct courier *courier);

/* Ends any wait after a failure, since new settings are tried at once. */
void courier_configure(struct courier *courier, const struct push_config *config);
/* Does the same for a last attempt, after which nothing is retried. */
void courier_begin_last_call(struct courier *courier);
/* Gives up the requests that are under way. Their parts will be sent again. */
void courier_cancel(struct courier *courier);

/* Deals with the requests that have ended. */
void courier_collect(struct courier *courier);
/*
 * Does one piece of work, and returns the MONOTONIC time for the next. That is UINT64_MAX if only
 * an answer or a new window can bring any.
 */
u64 courier_step(struct courier *courier);
bool courier_is_busy(const struct courier *courier);
