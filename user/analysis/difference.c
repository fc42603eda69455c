#include "analysis/difference.h"

#include <string.h>

#include "analysis/label.h"
#include "analysis/merge.h"
#include "analysis/time_range.h"

static bool is_of_base(UNUSED void *context, const struct profile *profile, u32 sample)
{
	return profile_label_is(profile, sample, BASE_LABEL_KEY, BASE_LABEL_VALUE);
}

static bool is_own(void *context, const struct profile *profile, u32 sample)
{
	return !is_of_base(context, profile, sample);
}

static bool is_other_key(UNUSED void *context, const char *key)
{
	return strcmp(key, BASE_LABEL_KEY) != 0;
}

bool profile_is_difference(const struct profile *profile)
{
	for (u32 sample = 1; sample <= profile_sample_count(profile); sample++) {
		if (is_of_base(NULL, profile, sample))
			return true;
	}
	return false;
}

int profile_split_difference(const struct profile *difference, struct profile **own,
			     struct profile **base, struct ktally_error *err)
{
	struct merge_options own_side = { .keep_sample = is_own };
	struct merge_options base_side = { .keep_sample = is_of_base,
					   .keep_label = is_other_key,
					   .scale = -1 };
	int status = profile_copy(difference, &own_side, own, err)
			     ?: profile_copy(difference, &base_side, base, err);

	/* The file has one start and the sum of two durations, which are true of neither side. */
	if (!status) {
		profile_set_extent(*own, (struct extent){ 0 });
		profile_set_extent(*base, (struct extent){ 0 });
	}
	return status;
}
