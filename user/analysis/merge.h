/*
 * Adds the samples of one profile to another. This is also how profiles are split, filtered, scaled
 * and stripped of labels.
 */
#pragma once

#include "analysis/views.h"

/* With all zeroes, every sample is copied unchanged. */
struct merge_options {
	/* Only these samples of the source, if not NULL. */
	const u32 *samples;
	size_t sample_count;
	/* Only the samples for which this is true, if not NULL. Asked once for each. */
	bool (*keep_sample)(void *context, const struct profile *source, u32 sample);
	/* Only the labels for whose key this is true, if not NULL. */
	bool (*keep_label)(void *context, const char *key);
	/* If not NULL, may change the values that are copied for a sample. */
	void (*edit_values)(void *context, const struct profile *source, u32 sample, s64 *values);
	/* If not NULL, each sample gets a label with this key and number, unless that is 0. */
	const char *added_key;
	s64 (*added_number)(void *context, const struct profile *source, u32 sample);
	void *context;
	/* Only the frames that this view shows. Samples that become equal are summed. */
	enum frame_view frames;
	/*
	 * Multiplies the values, if not 0. Each rounding error is carried over to the next sample,
	 * so that the totals stay right.
	 */
	double scale;
	/* If not NULL, the index in the source for each type of the target, whatever their names.
	 */
	const size_t *columns;
};

/*
 * Copies only what the chosen samples refer to; mappings keep their order and their binary ids.
 *
 * A target with no types takes those of the source. Otherwise the source must have each type of
 * the target, in any order, or the result is -EINVAL and the target is as it was. The target gets
 * the earlier start, the later end, the sum of the durations, the longer period and the comments
 * that it lacks. `options` may be NULL.
 */
int profile_merge(struct profile *target, const struct profile *source,
		  const struct merge_options *options, struct ktally_error *err);

/* Like profile_merge(), but into a new profile. */
int profile_copy(const struct profile *source, const struct merge_options *options,
		 struct profile **copy, struct ktally_error *err);

/*
 * Merges all of `source` into `*target`. If the source lacks some of the target's types, the target
 * is replaced by a profile without them. Returns -EINVAL if the two have no type in common, or
 * share only a count of samples that means something different in each.
 */
int profile_merge_common(struct profile **target, const struct profile *source,
			 const struct merge_options *options, struct ktally_error *err);

/*
 * Finds the type that `other` has at `index` in `profile`, and returns its index there or SIZE_MAX.
 * A type matches by name and unit, or by being perf.data's name for the same thing.
 */
size_t profile_find_type(const struct profile *profile, const struct profile *other, size_t index);
