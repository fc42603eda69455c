/* Cuts a profile by the timestamp_ns labels of its samples. */
#pragma once

#include "analysis/time_range.h"

/* Gives false for a sample without a time. */
bool profile_sample_time(const struct profile *profile, u32 sample, u64 *time);

/* Gives the time that a profile covers, or false if it has samples but none has a time. */
bool profile_extent(const struct profile *profile, struct extent *extent);

/* The type that holds the lengths of waits and nothing else, or SIZE_MAX. */
size_t profile_waits_type(const struct profile *profile);

/* What a sample has waited. Threads that are still waiting when a recording ends can share one. */
struct wait {
	const struct profile *profile;
	const s64 *values;
	size_t type;
	s64 all, threads;
	u64 each; /* 0 if the sample is no wait */
};

/* `type` is from profile_waits_type(). */
struct wait profile_wait(const struct profile *profile, size_t type, u32 sample);
/* Whether the sample's value of a type includes the wait. */
bool wait_counts_in(const struct wait *wait, size_t type);

/*
 * Replaces the profile with the samples of one part. A wait counts as far as it lies within it.
 * Samples without a time are left out, and counted in `untimed`. The others keep their times only
 * with `keep_times`.
 */
int profile_cut(struct profile **profile, struct extent part, bool keep_times, s64 *untimed,
		struct ktally_error *err);
