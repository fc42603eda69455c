/*
 * Most samples of a recording repeat an earlier one. This cache counts those by a hash of their
 * raw addresses, which spares looking up each frame, then the stack, then the sample.
 */
#pragma once

#include "pipeline/columns.h"

struct repeat {
	u64 hash;
	u64 count, weight; /* that the profile has yet to get */
	struct profile *profile;
	u32 stack, labels, sampler;
};

/* Starts as all zeroes. It does without memory that it cannot get. */
struct repeats {
	struct repeat *slots;
	size_t size, misses;
};

/* Of all that decides where a sample goes. Of `target`, only its profile and labels count. */
u64 repeat_hash(const struct repeat *target, const struct sample_event *sample, u64 process_version,
		u64 kernel_version);

/* Counts the sample and gives its stack, if it is a repeat; otherwise 0. */
u32 repeats_count(struct repeats *repeats, u64 hash, const struct sample_event *sample);
/* What `repeat` displaces goes to its profile. */
void repeats_remember(struct repeats *repeats, const struct repeat *repeat,
		      struct columns *columns);

/* Sends all counts to their profiles, and leaves the cache empty. */
void repeats_flush(struct repeats *repeats, struct columns *columns);
/* Drops them instead. */
void repeats_free(struct repeats *repeats);
