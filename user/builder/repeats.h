/*
 * Most samples of a recording repeat an earlier one. This table counts them by a hash of their
 * places. That saves looking up each frame, then the stack, and then the sample in the profile.
 */
#pragma once

#include "builder/columns.h"
#include "builder/resolver.h"

/* Where the samples of one hash go. */
struct repeat_target {
	struct profile *profile;
	u32 stack, labels, sampler;
	u32 slot; /* 0, until a flush notes here the slot that has counts, plus 1 */
};

/* Starts as all zeroes. Running out of memory is no error: samples then take the slow path. */
struct repeats {
	struct repeat_slot *slots;
	size_t size;
	VEC(struct repeat_target) targets; /* one for each slot in use */
};

/* Hashes everything that decides where a sample goes. `target->stack` is not part of that. */
u64 repeat_hash(const struct repeat_target *target, const struct places *places);

/* Starts fetching what repeats_count() will need for that hash. */
void repeats_prefetch(const struct repeats *repeats, u64 hash);
/* Counts the sample if it is a repeat, and says whether it has. */
bool repeats_count(struct repeats *repeats, u64 hash, u64 count, u64 weight);
/* Adds a hash to the table. If the table is full, it is flushed first. */
void repeats_remember(struct repeats *repeats, u64 hash, const struct repeat_target *target,
		      struct columns *columns);

/* Sends all counts to their profiles, and leaves the table empty. */
void repeats_flush(struct repeats *repeats, struct columns *columns);
/* Frees the table, and drops the counts that were not flushed. */
void repeats_free(struct repeats *repeats);
