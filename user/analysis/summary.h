/* What a profile says about its own completeness. */
#pragma once

#include "profile/profile.h"

/*
 * A profile with this comment has a [lost] frame for every lost sample, and a [truncated] root on
 * every stack that is not whole. In any other profile, samples may be lost or cut without such a
 * frame.
 */
#define ACCOUNTED_COMMENT "ktally: all losses and cut stacks are marked"
/* Cancels ACCOUNTED_COMMENT, when such a profile has been merged with one that lacks it. */
#define MIXED_COMMENT "ktally: merged with samples that may be cut without a mark"

struct summary {
	bool counted;	/* some type counts samples; otherwise the numbers below are 0 */
	bool accounted; /* ACCOUNTED_COMMENT holds */
	s64 samples;	/* the recorded samples, including the truncated ones */
	s64 truncated, lost;
};

bool profile_has_comment(const struct profile *profile, const char *text);
bool profile_is_accounted(const struct profile *profile);

/*
 * The index of the type that counts the samples of `type`, which may be `type` itself. SIZE_MAX if
 * there is none.
 */
size_t profile_count_type(const struct profile *profile, size_t type);

/* Whether `type` holds time off the CPU. */
bool profile_has_waits(const struct profile *profile, size_t type);
/*
 * Whether the count of samples can stand in for `type`. It cannot for waits or memory, where one
 * sample may be a million times as large as another.
 */
bool profile_is_countable(const struct profile *profile, size_t type);

/* Whether the two profiles can be compared by their counts of samples. */
bool profiles_count_alike(const struct profile *one, const struct profile *other);

/* The sum of the positive values of a type. It saturates. */
s64 profile_type_sum(const struct profile *profile, size_t type);

/* Counts the recorded, truncated and lost samples that belong to `type`. */
struct summary profile_summary(const struct profile *profile, size_t type);

/* The percentage of samples that are not marked as cut. There must be at least one sample. */
static inline double summary_whole_percent(const struct summary *summary)
{
	return 100 * (double)(summary->samples - summary->truncated) / (double)summary->samples;
}
