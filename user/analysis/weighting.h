/*
 * How much a profile's amounts would vary if it were recorded again. Samples are taken to fall
 * independently, so the variance of a sum is the sum of the squares of their weights. A profile
 * holds only sums, from which those squares are estimated.
 */
#pragma once

#include "profile/profile.h"

enum weighting_kind {
	WEIGHTING_UNKNOWN, /* nothing tells how many samples an amount stands for */
	WEIGHTING_EVEN,	   /* the samples of a stack weigh alike, as those of a clock do */
	WEIGHTING_UNEVEN,  /* they differ widely, as the lengths of waits do */
	WEIGHTING_HEAP,	   /* one in so many allocated bytes was sampled */
};

struct weighting {
	enum weighting_kind kind;
	size_t type;
	size_t companion; /* the type that counts its samples; for a heap, its objects */
	double period;
};

struct weighting profile_weighting(const struct profile *profile, size_t type);

/* The variance of one entry of the profile, which has these values. */
double weighting_variance(const struct weighting *weighting, const s64 *values);
