#include "analysis/windows.h"

#include <string.h>

#include "analysis/merge.h"

#define MOST_SAMPLES 1000000
#define FEWEST_GROUPS 64

static int add_window(struct windows *windows, const struct profile *profile)
{
	const struct profile_header *header = profile_header(profile);
	struct window_time window = { header->time_ns, profile_end_ns(profile),
				      header->duration_ns };

	return vec_push(&windows->list, window);
}

static size_t first_of_group(const struct windows *windows, size_t number)
{
	return number >> windows->shift << windows->shift;
}

size_t windows_number(const struct windows *windows, const struct profile *sum, u32 sample)
{
	size_t count;
	const struct profile_label *labels =
		profile_labels(sum, profile_sample(sum, sample).labels, &count);

	for (size_t i = 0; i < count; i++) {
		if ((u64)labels[i].number < windows->list.count &&
		    !strcmp(profile_string(sum, labels[i].key), WINDOW_KEY))
			return first_of_group(windows, (size_t)labels[i].number);
	}
	return 0;
}

static s64 number_of_last(void *context, UNUSED const struct profile *source, UNUSED u32 sample)
{
	const struct windows *windows = context;

	return (s64)first_of_group(windows, windows->list.count - 1);
}

static s64 number_again(void *context, const struct profile *source, u32 sample)
{
	return (s64)windows_number(context, source, sample);
}

static bool is_not_window(UNUSED void *context, const char *key)
{
	return strcmp(key, WINDOW_KEY) != 0;
}

static int join_neighbours(struct windows *windows, struct profile **sum,
			   struct merge_options options, struct ktally_error *err)
{
	struct profile *coarser;
	int ret;

	windows->shift++;
	options.added_number = number_again;
	ret = profile_copy(*sum, &options, &coarser, err);
	if (ret)
		return ret;
	profile_free(*sum);
	*sum = coarser;
	/* Windows that share few stacks hardly shrink, and must not be copied over and over. */
	windows->most_samples =
		MAX_OF(windows->most_samples, (size_t)profile_sample_count(coarser) * 3 / 2);
	return 0;
}

int windows_merge(struct windows *windows, struct profile **sum, const struct profile *next,
		  struct ktally_error *err)
{
	struct merge_options options = { .keep_label = is_not_window,
					 .added_key = WINDOW_KEY,
					 .added_number = number_of_last,
					 .context = windows };
	int ret;

	if (!windows)
		return profile_merge_common(sum, next, NULL, err);
	if ((!windows->list.count && add_window(windows, *sum)) || add_window(windows, next))
		return error_no_memory(err);
	windows->most_samples = windows->most_samples ?: MOST_SAMPLES;
	ret = profile_merge_common(sum, next, &options, err);
	if (ret || profile_sample_count(*sum) <= windows->most_samples ||
	    windows->list.count >> (windows->shift + 1) < FEWEST_GROUPS)
		return ret;
	return join_neighbours(windows, sum, options, err);
}
