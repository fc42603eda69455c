/* The thread that delivers the spool to a server. No call but the last waits for it. */
#pragma once

#include "agent/spool.h"
#include "agent/upload.h"

struct pusher;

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
	u64 samples, bytes; /* accepted */
};

/* It idles until it is both configured and allowed. `spool` and `log` must outlive it. */
int pusher_new(struct spool *spool, const struct ktally_log *log, struct pusher **pusher,
	       struct ktally_error *err);

/* Also ends any back-off. With no URL, it idles. */
void pusher_configure(struct pusher *pusher, const struct push_config *config);
void pusher_allow(struct pusher *pusher, bool allowed);
/* Says that the spool has a new window. */
void pusher_wake(struct pusher *pusher);
struct push_stats pusher_get_stats(struct pusher *pusher);

/* Delivers what it can until the first failure, for a few seconds at most. Accepts NULL. */
void pusher_free(struct pusher *pusher);
