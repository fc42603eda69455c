/* A part of a recording, chosen by offsets from its start, by the wall clock, or by both. */
#pragma once

#include "profile/profile.h"

/* It includes its start, but not its end. A member that is 0 sets no bound. */
struct time_range {
	u64 from_ns, to_ns;	/* offsets */
	s64 since_ns, until_ns; /* wall clock */
};

/* A stretch of time on a recording's own clock. */
struct extent {
	u64 start, end;
	s64 start_ns; /* the start by the wall clock; 0 if unknown */
	/* The recording goes on, so a sample at the very end belongs to what follows. */
	bool is_cut_short;
};

static inline bool time_range_has_offsets(const struct time_range *range)
{
	return range->from_ns || range->to_ns;
}

static inline bool time_range_has_clock(const struct time_range *range)
{
	return range->since_ns || range->until_ns;
}

static inline bool time_range_is_set(const struct time_range *range)
{
	return time_range_has_offsets(range) || time_range_has_clock(range);
}

/* Whether it ends before it starts, which is a usage error. */
static inline bool time_range_is_reversed(const struct time_range *range)
{
	return (range->to_ns && range->from_ns >= range->to_ns) ||
	       (range->until_ns && range->since_ns >= range->until_ns);
}

/*
 * Gives the part of a recording that the range chooses. Returns -EINVAL if it needs a wall clock
 * that the recording lacks, and -ERANGE if no part is left. The message is to follow the
 * recording's name.
 */
int time_range_cut(const struct time_range *range, struct extent whole, struct extent *part,
		   struct ktally_error *err);

static inline bool extent_holds(struct extent extent, u64 time)
{
	return time >= extent.start &&
	       (time < extent.end || (time == extent.end && !extent.is_cut_short));
}

/* How much of a wait of this length, which ended at `time`, lies within the extent. */
u64 extent_clip_wait(struct extent extent, u64 time, u64 length);

/* Sets the profile's time and duration. */
void profile_set_extent(struct profile *profile, struct extent extent);
