/* Applies a time range to the inputs of one load. */
#pragma once

#include "analysis/time_range.h"

/* Set the first three members, and leave the rest as zeroes. */
struct ranger {
	struct time_range range;
	/* There are several profiles, so those without times may be taken whole or left out. */
	bool takes_whole;
	const struct ktally_log *log;

	size_t missed;		 /* the profiles outside the range */
	struct ktally_error why; /* about the last of them */
	double kept_ns, excess_ns;
};

/*
 * Cuts a profile down to the range. Returns -ERANGE if it lies outside. The samples keep their
 * times only with `keep_times`.
 */
int ranger_cut(struct ranger *ranger, const char *name, bool keep_times, struct profile **profile,
	       struct ktally_error *err);

/* Counts an input for which reading or ranger_cut() has returned -ERANGE. `why` may be NULL. */
void ranger_note_miss(struct ranger *ranger, const struct ktally_error *why);

/* Says that so many samples were left out for lack of a time, unless they are 0. */
void warn_of_untimed(const struct ktally_log *log, const char *name, u64 samples);

/* The error for a load that has left out everything. */
int ranger_report_misses(const struct ranger *ranger, struct ktally_error *err);
/* Warns if the profiles that were taken whole reach far past the range. */
void ranger_finish(const struct ranger *ranger);

/*
 * Most recordings do not tie their clock to the wall clock. For those, this reads the file once to
 * give the offset that puts its last event at the time when it was last written. Otherwise, or on
 * any failure, it gives 0.
 */
s64 guess_realtime_offset(const char *path);

/* Turns the range's offsets into times of day, for a folder that starts at this time. */
struct time_range time_range_by_clock(struct time_range range, s64 start_ns);
