/*
 * Finds the series that a server refuses, and keeps them apart from the others.
 *
 * When Pyroscope refuses a request, it has stored some of the series in it, and rarely says which.
 * Sending any of them again could count it twice. So the search uses the windows that follow: the
 * series of a refused request are suspects, and go in smaller and smaller requests until they are
 * accepted, or refused alone.
 */
#pragma once

#include "base/map.h"

/* Starts as all zeroes. Its calls take the key of a series. */
struct isolation {
	struct map series;
	u32 refusals;
};

void isolation_free(struct isolation *isolation);

/* Whether the series was over its limit when it was last sent. */
bool isolation_is_limited(const struct isolation *isolation, u64 key);
/* The most parts that a request with this series may have. */
size_t isolation_room(const struct isolation *isolation, u64 key);
/* Series are sent in rising order of this. Limited ones come last, and take turns. */
u64 isolation_rank(const struct isolation *isolation, u64 key);

/* The series was accepted. */
void isolation_clear(struct isolation *isolation, u64 key);
/* It was in a request of `count` parts, of which an unknown one was refused. */
void isolation_suspect(struct isolation *isolation, u64 key, size_t count);
/* It is itself over its limit. Returns false if it has been refused for that before. */
bool isolation_limit(struct isolation *isolation, u64 key);
/* It was over its limit before a restart. Does nothing if it has been sent since. */
void isolation_recall(struct isolation *isolation, u64 key);
