/* A profile's figures in words. */
#pragma once

#include "profile/selection.h"

struct amount_text {
	char text[32];
};

struct summary_text {
	char text[200];
};

/* The unit of a type. For perf's clock events, which are stored as counts, it is nanoseconds. */
const char *describe_unit(const struct profile *profile, struct profile_type type);

/* "1.25s", "3.50MiB" or "42", by the name of a pprof unit. */
struct amount_text describe_amount(s64 value, const char *unit);

/* "duration 10.00s, 990 samples, 0 lost, 99.5% whole stacks", or what of that can be told. */
struct summary_text describe_summary(const struct profile *profile, const struct summary *summary);
