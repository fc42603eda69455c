/* A filter on a recording's events that passes only the samples and losses of a time range. */
#pragma once

#include "analysis/time_range.h"

/* Set the first three members, and leave the rest as zeroes. */
struct time_filter {
	struct event_sink next;
	struct time_range range;
	/* For a recording that does not tie its clock to the wall clock; 0 if unknown too. */
	s64 realtime_offset;

	const struct stream_info *source;
	struct stream_info info;
	bool has_start, has_times, has_part;
	bool has_failed; /* the error is its own, and needs the name of the input in front */
	struct extent whole, part; /* complete once the stream has ended */
	u64 untimed;		   /* samples that were left out because they have no time */
};

/* The sink's `end` fails as time_range_cut() does, or with -ETIME if no sample has a time. */
struct event_sink time_filter_sink(struct time_filter *filter);
