/* Adding the samples of one profile to another: to join, split, filter, scale or drop labels. */
#pragma once

#include "profile/profile.h"

/* All zeroes means every sample, as it is. */
struct merge_options {
	/* Only these samples of the source, if not NULL. */
	const u32 *samples;
	size_t sample_count;
	/* Only the samples for which this is true, if not NULL. Asked once for each. */
	bool (*keep_sample)(void *context, const struct profile *source, u32 sample);
	/* Only the labels for whose key this is true, if not NULL. */
	bool (*keep_label)(void *context, const char *key);
	void *context;
	/* Multiplies the values, if not 0. Rounding is carried on, so that the totals are right. */
	double scale;
};

/*
 * Copies only what the chosen samples refer to; mappings keep their order and their binary ids.
 *
 * A target with no types takes those of the source. Otherwise the source must have each type of
 * the target, in any order, or the result is -EINVAL and the target is as it was. The target gets
 * the earlier time, the sum of the durations, the longer period and the comments that it lacks.
 * `options` may be NULL.
 */
int profile_merge(struct profile *target, const struct profile *source,
		  const struct merge_options *options, struct ktally_error *err);

/* The same into a new profile. */
int profile_copy(const struct profile *source, const struct merge_options *options,
		 struct profile **copy, struct ktally_error *err);

/*
 * Merges all of `source` into `*target`, which is replaced if it must lose types that the source
 * lacks. -EINVAL if the two have no type in common, or only a count that means different things.
 */
int profile_merge_common(struct profile **target, const struct profile *source,
			 const struct merge_options *options, struct ktally_error *err);

/*
 * Where `profile` has the type that `other` has at `index`, by name and unit or as perf.data spells
 * it; or SIZE_MAX.
 */
size_t profile_find_type(const struct profile *profile, const struct profile *other, size_t index);
