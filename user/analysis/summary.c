#include "analysis/summary.h"

#include <string.h>

bool profile_has_comment(const struct profile *profile, const char *text)
{
	size_t count;
	const u32 *comments = profile_comments(profile, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, comments[i]), text) == 0)
			return true;
	}
	return false;
}

bool profile_is_accounted(const struct profile *profile)
{
	return profile_has_comment(profile, ACCOUNTED_COMMENT) &&
	       !profile_has_comment(profile, MIXED_COMMENT);
}

static bool ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);

	return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

size_t profile_count_type(const struct profile *profile, size_t type)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	/*
	 * Each count of samples comes before its weights in the list of types, so search backwards.
	 */
	for (size_t i = MIN_OF(type + 1, count); i-- > 0;) {
		const char *name = profile_string(profile, types[i].name);

		if (ends_with(name, "samples") || ends_with(name, "_sample"))
			return i;
	}
	return SIZE_MAX;
}

bool profile_has_waits(const struct profile *profile, size_t type)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);
	const char *name = type < count ? profile_string(profile, types[type].name) : "";

	return strstr(name, "off_cpu") || strstr(name, "off-cpu") || strstr(name, "wall");
}

bool profile_is_countable(const struct profile *profile, size_t type)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	return !profile_has_waits(profile, type) &&
	       (type >= count || strcmp(profile_string(profile, types[type].unit), "bytes") != 0);
}

bool profiles_count_alike(const struct profile *one, const struct profile *other)
{
	return profile_is_countable(one, profile_default_type(one)) &&
	       profile_is_countable(other, profile_default_type(other));
}

static void add_count(s64 *sum, s64 count)
{
	if (count > 0 && __builtin_add_overflow(*sum, count, sum))
		*sum = INT64_MAX;
}

s64 profile_type_sum(const struct profile *profile, size_t type)
{
	s64 sum = 0;

	for (u32 id = 1; id <= profile_sample_count(profile); id++)
		add_count(&sum, profile_sample(profile, id).values[type]);
	return sum;
}

struct summary profile_summary(const struct profile *profile, size_t type)
{
	size_t counts = profile_count_type(profile, type);
	struct summary summary = {
		.counted = counts != SIZE_MAX,
		.accounted = profile_is_accounted(profile),
	};

	for (u32 id = 1; summary.counted && id <= profile_sample_count(profile); id++) {
		struct profile_sample sample = profile_sample(profile, id);
		size_t depth;
		const u32 *frames = profile_stack(profile, sample.stack, &depth);
		bool lost = depth && profile_frame_is(profile, frames[0], LOST_NAME);

		add_count(lost ? &summary.lost : &summary.samples, sample.values[counts]);
		if (!lost && depth && profile_frame_is(profile, frames[depth - 1], TRUNCATED_NAME))
			add_count(&summary.truncated, sample.values[counts]);
	}
	return summary;
}
