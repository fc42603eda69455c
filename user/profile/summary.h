/* What a profile says about its own completeness. */
#pragma once

#include "profile/profile.h"

/*
 * A profile with this comment has a [lost] frame for every lost sample, and a [truncated] root on
 * every stack that is not whole. Of any other, the absence of such frames proves nothing.
 */
#define ACCOUNTED_COMMENT "ktally: all losses and cut stacks are marked"
/* Takes that back, in a merge of such a profile with another kind. */
#define MIXED_COMMENT "ktally: merged with samples that may be cut without a mark"

struct summary {
	bool counted;	/* there is a type that counts samples; else the numbers are 0 */
	bool accounted; /* ACCOUNTED_COMMENT holds */
	s64 samples;	/* those recorded, cut ones included */
	s64 truncated, lost;
};

bool profile_is_accounted(const struct profile *profile);

/* The type that counts the samples behind `type`, which may be itself; or SIZE_MAX. */
size_t profile_count_type(const struct profile *profile, size_t type);

/* Whether `type` holds time off the CPU. One wait may be a million times as long as another. */
bool profile_has_waits(const struct profile *profile, size_t type);

/* Whether a sample of one profile can stand for a sample of the other. */
bool profiles_count_alike(const struct profile *one, const struct profile *other);

/* Of the samples behind `type`. */
struct summary profile_summary(const struct profile *profile, size_t type);

/* Of the samples that are not marked as cut. There must be samples. */
static inline double summary_whole_percent(const struct summary *summary)
{
	return 100 * (double)(summary->samples - summary->truncated) / (double)summary->samples;
}
