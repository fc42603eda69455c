/* An exporter's thread, which pushes the spool's windows to a server. */
#pragma once

#include "agent/courier.h"

struct pusher;

/*
 * It idles until it is allowed. It goes on counting from `stats`. `spool` and `log` must outlive
 * it.
 */
int pusher_new(const struct backend *backend, struct spool *spool, const struct ktally_log *log,
	       const struct push_stats *stats, struct pusher **pusher, struct ktally_error *err);

/* Applies new settings and ends any wait after a failure. Without a URL, nothing is pushed. */
void pusher_configure(struct pusher *pusher, const struct push_config *config);
void pusher_allow(struct pusher *pusher, bool allowed);
/* Says that the spool has a new window. */
void pusher_wake(struct pusher *pusher);
struct push_stats pusher_get_stats(struct pusher *pusher);

/* Makes it push what is left, until the first failure or for a few seconds, and then stop. */
void pusher_finish(struct pusher *pusher);
/* Does that too, and is the only call that waits for the thread. Accepts NULL. */
void pusher_free(struct pusher *pusher);
