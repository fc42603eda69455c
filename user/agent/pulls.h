/*
 * Requests for "the next N seconds", handed from the threads that serve them to the one that
 * samples. That one cuts the stream wherever a pull begins or ends, and feeds each piece to all.
 */
#pragma once

#include "profile/profile.h"

#define PULLS_MAX 16

struct pulls;

/* NULL, with errno set, if it fails. */
struct pulls *pulls_new(void);
void pulls_free(struct pulls *pulls);

/*
 * Blocks until the profile is there, or `client` hangs up. Fails with -EBUSY if too many wait,
 * or as pulls_refuse() says. The caller frees the profile.
 */
int pulls_wait(struct pulls *pulls, u64 duration, int client, struct profile **profile,
	       struct ktally_error *err);

/* The rest is for the thread that samples. The descriptor is readable when pulls_due() changes. */
int pulls_fd(const struct pulls *pulls);

/* When the stream is to be cut next: 0 for a new pull, or UINT64_MAX if nobody waits. */
u64 pulls_due(struct pulls *pulls);

/*
 * Gives running pulls the piece that ends at `time`, answers those that are due or all if `last`,
 * and begins the new ones. `piece` is NULL where sampling begins.
 */
void pulls_feed(struct pulls *pulls, const struct profile *piece, u64 time, bool last);

/* Fails all that wait. */
void pulls_refuse(struct pulls *pulls, const struct ktally_error *why);
/* While it is set, pulls fail at once for this reason. NULL admits them again. */
void pulls_close(struct pulls *pulls, const struct ktally_error *why);

void pulls_get_counts(struct pulls *pulls, u64 *served, u64 *refused);
