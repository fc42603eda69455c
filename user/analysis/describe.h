/* A profile's figures in words. */
#pragma once

#include "analysis/summary.h"

struct amount_text {
	char text[32];
};

struct summary_text {
	char text[280];
};

struct clock_text {
	char text[112];
};

/* The unit of a type. For perf's clock events, which are stored as counts, it is nanoseconds. */
const char *describe_unit(const struct profile *profile, struct profile_type type);

/* Formats a value in a pprof unit, as "1.25s", "3.50MiB" or "42". */
struct amount_text describe_amount(s64 value, const char *unit);

/* The same for each second, as "1.25ms/s" or "42.50/s". */
struct amount_text describe_rate(double per_second, const char *unit);

/*
 * Gives "2031-04-05 06:07:08.000 to 06:07:18.250 UTC" in local time, or "" if the start is unknown.
 */
struct clock_text describe_clock_range(s64 start_ns, s64 end_ns);

/* Gives "duration 10.00s, 990 samples, 0 lost, 99.5% whole stacks", or the parts that are known. */
struct summary_text describe_summary(const struct profile *profile, const struct summary *summary);
