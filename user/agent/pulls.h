/*
 * A pull is an HTTP request for a profile of the next N seconds. The threads that serve HTTP queue
 * their pulls here for the sampling thread. That thread cuts the stream of samples into pieces
 * wherever a pull begins or ends, and adds each piece to every running pull.
 *
 * A scraper may keep a pull running for each service. So that these share their cuts, a pull for
 * one service begins at the last cut, if that was less than a second ago.
 */
#pragma once

#include "agent/services.h"

/* Of all services. There may be SERVICES_MAX more that are for one service each. */
#define PULLS_MAX 16

struct pulls;

/* Returns NULL and sets errno if it fails. */
struct pulls *pulls_new(void);
void pulls_free(struct pulls *pulls);

/*
 * Blocks until the profile is ready or the socket `client` is closed. Fails with -EBUSY if too many
 * pulls are waiting, or with the error given to pulls_refuse(). `service` may be NULL, for all. The
 * caller frees the profile.
 */
int pulls_wait(struct pulls *pulls, u64 duration, const char *service, int client,
	       struct profile **profile, struct ktally_error *err);

/* As services_as_targets(), but fails with the error given to pulls_close(). */
int pulls_list_targets(struct pulls *pulls, const char *address, char **json,
		       struct ktally_error *err);

/*
 * The calls from here on are for the sampling thread. This descriptor becomes readable when the
 * result of pulls_due() changes.
 */
int pulls_fd(const struct pulls *pulls);

/*
 * When the stream must next be cut: 0 if a new pull is waiting to begin, or UINT64_MAX if there are
 * no pulls.
 */
u64 pulls_due(struct pulls *pulls);

/*
 * Adds the piece that ends at `time` to each running pull. Then answers the pulls whose time is up,
 * or all of them if `last` is set, and begins the new ones. `piece` is NULL when sampling has only
 * just started.
 */
void pulls_feed(struct pulls *pulls, const struct profile *piece, u64 time, bool last);

/* Makes all waiting pulls fail with this error. */
void pulls_refuse(struct pulls *pulls, const struct ktally_error *why);
/* Makes new pulls fail at once with this error, until it is called again with NULL. */
void pulls_close(struct pulls *pulls, const struct ktally_error *why);

struct pull_counts {
	u64 served, refused, waiting;
};

struct pull_counts pulls_get_counts(struct pulls *pulls);
