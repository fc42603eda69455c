/*
 * Most samples of a recording repeat an earlier one. This table counts those by a hash of their
 * raw addresses, which spares looking up each frame, then the stack, then the sample.
 */
#pragma once

#include "pipeline/columns.h"

/* Where the samples of one hash go. */
struct repeat_target {
	struct profile *profile;
	u32 stack, labels, sampler;
};

/* Starts as all zeroes. It does without memory that it cannot get. */
struct repeats {
	struct repeat_slot *slots;
	size_t size;
	VEC(struct repeat_target) targets; /* one for each slot in use */
};

/* Of all that decides where a sample goes. The target's stack does not count. */
u64 repeat_hash(const struct repeat_target *target, const struct sample_event *sample,
		u64 process_version, u64 kernel_version);

/* Starts fetching what repeats_count() will need for that hash. */
void repeats_prefetch(const struct repeats *repeats, u64 hash);
/* Counts the sample if it is a repeat, and says whether it has. */
bool repeats_count(struct repeats *repeats, u64 hash, const struct sample_event *sample);
/* When the table is full, its counts go to their profiles and it starts again. */
void repeats_remember(struct repeats *repeats, u64 hash, const struct repeat_target *target,
		      struct columns *columns);

/* Sends all counts to their profiles, and leaves the table empty. */
void repeats_flush(struct repeats *repeats, struct columns *columns);
/* Drops them instead. */
void repeats_free(struct repeats *repeats);
