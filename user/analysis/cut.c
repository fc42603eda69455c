#include "analysis/cut.h"

#include <string.h>

#include "analysis/merge.h"
#include "analysis/summary.h"
#include "profile/labels.h"

struct cutter {
	struct extent part;
	size_t waits; /* the type that holds the lengths of waits, or SIZE_MAX */
	s64 untimed;
};

bool profile_sample_time(const struct profile *profile, u32 sample, u64 *time)
{
	size_t count;
	const struct profile_label *labels =
		profile_labels(profile, profile_sample(profile, sample).labels, &count);

	for (size_t i = 0; i < count; i++) {
		if (!labels[i].text && labels[i].number >= 0 &&
		    !strcmp(profile_string(profile, labels[i].key), label_key(LABEL_TIMESTAMP))) {
			*time = (u64)labels[i].number;
			return true;
		}
	}
	return false;
}

bool profile_extent(const struct profile *profile, struct extent *extent)
{
	const struct profile_header *header = profile_header(profile);
	u64 first = UINT64_MAX, last = 0, time;

	for (u32 id = 1; id <= profile_sample_count(profile); id++) {
		if (profile_sample_time(profile, id, &time)) {
			first = MIN_OF(first, time);
			last = MAX_OF(last, time);
		}
	}
	first = header->start_timestamp ?: first == UINT64_MAX ? 0 : first;
	*extent = (struct extent){
		.start = first,
		.end = MAX_OF(last, first + (u64)header->duration_ns),
		.start_ns = header->time_ns,
	};
	return last || !profile_sample_count(profile);
}

/* A profile with `wall` has `off_cpu` before it, and only that holds nothing but waits. */
size_t profile_waits_type(const struct profile *profile)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	for (size_t i = 0; i < count; i++) {
		const char *name = profile_string(profile, types[i].name);

		if (!strcmp(name, "off_cpu") || !strcmp(name, "off-cpu_event"))
			return i;
	}
	return SIZE_MAX;
}

static s64 count_of(const struct profile *profile, u32 sample, size_t type)
{
	size_t counts = profile_count_type(profile, type);

	return counts == SIZE_MAX ? 1 : MAX_OF(profile_sample(profile, sample).values[counts], 0);
}

struct wait profile_wait(const struct profile *profile, size_t type, u32 sample)
{
	struct wait wait = { profile, profile_sample(profile, sample).values, type, 0, 1, 0 };

	if (type == SIZE_MAX || wait.values[type] <= 0)
		return wait;
	wait.all = wait.values[type];
	wait.threads = count_of(profile, sample, type) ?: 1;
	wait.each = (u64)(wait.all / wait.threads);
	return wait;
}

bool wait_counts_in(const struct wait *wait, size_t type)
{
	return type >= wait->type && wait->values[type] >= wait->all &&
	       profile_has_waits(wait->profile, type);
}

static s64 waited_within(const struct cutter *cutter, const struct wait *wait, u32 sample)
{
	u64 time = 0, within;

	profile_sample_time(wait->profile, sample, &time);
	within = extent_clip_wait(cutter->part, time, wait->each);
	return within == wait->each && extent_holds(cutter->part, time)
		       ? wait->all
		       : (s64)within * wait->threads;
}

static bool is_within(void *context, const struct profile *profile, u32 sample)
{
	struct cutter *cutter = context;
	struct wait wait = profile_wait(profile, cutter->waits, sample);
	u64 time;

	if (!profile_sample_time(profile, sample, &time)) {
		s64 count = count_of(profile, sample, profile_default_type(profile));

		cutter->untimed += MIN_OF(count, INT64_MAX - cutter->untimed);
		return false;
	}
	if (wait.all)
		return waited_within(cutter, &wait, sample) > 0;
	return extent_holds(cutter->part, time);
}

static void clip_waits(void *context, const struct profile *profile, u32 sample, s64 *values)
{
	const struct cutter *cutter = context;
	struct wait wait = profile_wait(profile, cutter->waits, sample);
	s64 within;
	size_t count;

	if (!wait.all)
		return;
	within = waited_within(cutter, &wait, sample);
	profile_types(profile, &count);
	for (size_t i = cutter->waits; i < count; i++) {
		if (wait_counts_in(&wait, i))
			values[i] -= wait.all - within;
	}
}

static bool is_not_time(UNUSED void *context, const char *key)
{
	return strcmp(key, label_key(LABEL_TIMESTAMP)) != 0;
}

int profile_cut(struct profile **profile, struct extent part, bool keep_times, s64 *untimed,
		struct ktally_error *err)
{
	struct cutter cutter = { .part = part, .waits = profile_waits_type(*profile) };
	struct merge_options options = { .keep_sample = is_within,
					 .keep_label = keep_times ? NULL : is_not_time,
					 .edit_values = clip_waits,
					 .context = &cutter };
	struct profile *cut;
	int ret = profile_copy(*profile, &options, &cut, err);

	if (ret)
		return ret;
	profile_set_extent(cut, part);
	profile_edit_header(cut)->start_timestamp = keep_times ? part.start : 0;
	/* Lost samples have no time, so the part cannot claim that it has lost none. */
	if (cutter.untimed && profile_is_accounted(cut))
		profile_add_comment(cut, MIXED_COMMENT);
	*untimed = cutter.untimed;
	profile_free(*profile);
	*profile = cut;
	return profile_status(cut, err);
}
