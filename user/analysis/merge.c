#include "analysis/merge.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "analysis/copier.h"
#include "analysis/summary.h"
#include "base/vec.h"

struct column {
	size_t source; /* the index of this type in the source */
	double carry;
};

struct merger {
	struct profile *target;
	const struct profile *source;
	struct merge_options options;
	bool failed;
	VEC(u32) chosen;
	VEC(struct column) columns;
	struct copier *copier;
	/* Scratch space for the sample that is being copied. */
	VEC(s64) values;
	VEC(struct profile_label) labels;
};

/* An event has a type NAME_sample and, if its periods are known, a type NAME_event after that. */
static bool has_one_event(const struct profile *profile)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	return count == 1 ||
	       (count == 2 && (fnmatch("*_sample", profile_string(profile, types[0].name), 0) ||
			       fnmatch("*_sample", profile_string(profile, types[1].name), 0)));
}

/*
 * Whether `type`, from a converted perf.data, means the same as the type `live` of a live
 * recording.
 */
static bool is_perf_spelling(const struct profile *profile, struct profile_type type,
			     const char *live)
{
	static const char *const pairs[][2] = {
		{ "cpu", "cpu-clock*_event" },
		{ "cpu", "task-clock*_event" },
		{ "off_cpu", "off-cpu_event" },
	};
	const char *name = profile_string(profile, type.name);

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (!strcmp(live, pairs[i][0]) && !fnmatch(pairs[i][1], name, 0))
			return true;
	}
	/* With several events, no single type counts all the samples. */
	return !strcmp(live, "samples") && !fnmatch("*_sample", name, 0) && has_one_event(profile);
}

size_t profile_find_type(const struct profile *profile, const struct profile *other, size_t index)
{
	size_t count, alike = SIZE_MAX;
	struct profile_type type = profile_types(other, &count)[index];
	const struct profile_type *types = profile_types(profile, &count);
	const char *wanted = profile_string(other, type.name);

	for (size_t i = 0; i < count; i++) {
		const char *name = profile_string(profile, types[i].name);

		if (!strcmp(name, wanted) && !strcmp(profile_string(profile, types[i].unit),
						     profile_string(other, type.unit)))
			return i;
		if (alike == SIZE_MAX && (is_perf_spelling(profile, types[i], wanted) ||
					  is_perf_spelling(other, type, name)))
			alike = i;
	}
	return alike;
}

static void copy_type(struct profile *target, const struct profile *source,
		      struct profile_type type)
{
	profile_add_type(target, profile_string(source, type.name),
			 profile_string(source, type.unit));
}

static int missing_type(const struct profile *target, struct profile_type type,
			struct ktally_error *err)
{
	return error_set(err, -EINVAL,
			 "it has no sample type %s/%s, as the profiles before it do; "
			 "merge only profiles of one kind",
			 profile_string(target, type.name), profile_string(target, type.unit));
}

static int match_types(struct merger *merger, struct ktally_error *err)
{
	size_t count, source_count;
	const struct profile_type *source_types = profile_types(merger->source, &source_count);
	const struct profile_type *types = profile_types(merger->target, &count);
	size_t width = count ? count : source_count;

	if (vec_reserve(&merger->columns, width) || vec_reserve(&merger->values, width))
		return error_no_memory(err);
	for (size_t i = 0; i < width; i++) {
		size_t index = i;

		if (count && merger->options.columns)
			index = merger->options.columns[i];
		else if (count)
			index = profile_find_type(merger->source, merger->target, i);
		else
			copy_type(merger->target, merger->source, source_types[i]);
		if (index == SIZE_MAX)
			return missing_type(merger->target, types[i], err);
		merger->columns.items[merger->columns.count++] = (struct column){ .source = index };
	}
	return 0;
}

static void merge_header(struct merger *merger)
{
	const struct profile_header *from = profile_header(merger->source);
	struct profile_header *to = profile_edit_header(merger->target);

	if (to->time_ns || from->end_ns)
		to->end_ns = MAX_OF(profile_end_ns(merger->target), profile_end_ns(merger->source));
	if (!to->time_ns || (from->time_ns && from->time_ns < to->time_ns)) {
		to->time_ns = from->time_ns;
		to->start_timestamp = from->start_timestamp;
	}
	if (__builtin_add_overflow(to->duration_ns, from->duration_ns, &to->duration_ns))
		to->duration_ns = INT64_MAX;
	to->time_step = MAX_OF(to->time_step, from->time_step);
	to->period = MAX_OF(to->period, from->period);
	if (!to->period_type.name) {
		to->period_type.name = copier_string(merger->copier, from->period_type.name);
		to->period_type.unit = copier_string(merger->copier, from->period_type.unit);
	}
	if (!to->default_type)
		to->default_type = copier_string(merger->copier, from->default_type);
}

static void merge_comments(struct merger *merger)
{
	size_t count, own_count;
	const u32 *comments = profile_comments(merger->source, &count);
	const u32 *own = profile_comments(merger->target, &own_count);
	bool *present = calloc(profile_string_count(merger->target) + count + 1, sizeof(*present));

	if (!present) {
		merger->failed = true;
		return;
	}
	for (size_t i = 0; i < own_count; i++)
		present[own[i]] = true;
	for (size_t i = 0; i < count; i++) {
		u32 text = copier_string(merger->copier, comments[i]);

		if (!present[text])
			profile_add_comment(merger->target, profile_string(merger->target, text));
		present[text] = true;
	}
	free(present);
}

static bool vouches_for_more(const struct profile *profile, const struct profile *other)
{
	return profile_is_accounted(profile) && !profile_is_accounted(other) &&
	       profile_sample_count(other);
}

static void choose_samples(struct merger *merger)
{
	const struct merge_options *options = &merger->options;
	size_t count =
		options->samples ? options->sample_count : profile_sample_count(merger->source);

	for (size_t i = 0; i < count; i++) {
		u32 id = options->samples ? options->samples[i] : (u32)i + 1;

		if (options->keep_sample &&
		    !options->keep_sample(options->context, merger->source, id))
			continue;
		if (vec_push(&merger->chosen, id))
			merger->failed = true;
	}
}

/*
 * Copies the mappings before the frames do, to keep their order. The first mapping stands for the
 * main binary.
 */
static void copy_mappings(struct merger *merger)
{
	const struct profile *source = merger->source;
	bool *used = calloc((size_t)profile_mapping_count(source) + 1, sizeof(*used));

	if (!used) {
		merger->failed = true;
		return;
	}
	vec_for_each(id, &merger->chosen) {
		size_t depth;
		const u32 *frames =
			profile_stack(source, profile_sample(source, *id).stack, &depth);

		for (size_t i = 0; i < depth; i++)
			used[profile_frame(source, frames[i]).mapping] = true;
	}
	for (u32 id = 1; id <= profile_mapping_count(source); id++) {
		/* The few script frames that the native view keeps bring their mapping along. */
		if (merger->options.frames == FRAMES_NATIVE &&
		    profile_mapping_is_script(source, id))
			continue;
		if (used[id])
			copier_mapping(merger->copier, id);
	}
	free(used);
}

static s64 scale_value(s64 value, double scale, double *carry)
{
	double exact = (double)value * scale + *carry, whole = round(exact);

	if (!(fabs(whole) < 0x1p63))
		return whole < 0 ? INT64_MIN : INT64_MAX;
	if (!value)
		return 0;
	*carry = exact - whole;
	return (s64)whole;
}

/* `labels` and the result are ids in the target. */
static u32 add_label(struct merger *merger, u32 sample, u32 labels)
{
	const struct merge_options *options = &merger->options;
	struct profile_label added = { .number = options->added_number(options->context,
								       merger->source, sample) };
	size_t count;
	const struct profile_label *others = profile_labels(merger->target, labels, &count);

	merger->failed |= vec_reserve(&merger->labels, count + 1) != 0;
	if (!added.number || merger->failed)
		return labels;
	for (size_t i = 0; i < count; i++)
		merger->labels.items[i] = others[i];
	added.key = profile_add_string(merger->target, options->added_key);
	merger->labels.items[count] = added;
	return profile_add_labels(merger->target, merger->labels.items, count + 1);
}

static void copy_sample(struct merger *merger, u32 id)
{
	struct profile_sample sample = profile_sample(merger->source, id);
	u32 stack = copier_stack(merger->copier, sample.stack),
	    labels = copier_labels(merger->copier, sample.labels, merger->options.keep_label,
				   merger->options.context);
	double scale = merger->options.scale;

	for (size_t i = 0; i < merger->columns.count; i++) {
		struct column *column = &merger->columns.items[i];
		s64 value = sample.values[column->source];

		merger->values.items[i] =
			scale != 0 ? scale_value(value, scale, &column->carry) : value;
	}
	if (merger->options.edit_values)
		merger->options.edit_values(merger->options.context, merger->source, id,
					    merger->values.items);
	if (merger->options.added_key)
		labels = add_label(merger, id, labels);
	profile_add_sample(merger->target, stack, labels, merger->values.items);
}

int profile_merge(struct profile *target, const struct profile *source,
		  const struct merge_options *options, struct ktally_error *err)
{
	struct merger merger = {
		.target = target,
		.source = source,
		.options = options ? *options : (struct merge_options){ 0 },
		.copier = copier_new(target, source),
	};
	int status = merger.copier ? match_types(&merger, err) : error_no_memory(err);

	if (status)
		goto out;
	copier_set_view(merger.copier, merger.options.frames);
	merge_header(&merger);
	if (vouches_for_more(target, source) || vouches_for_more(source, target))
		profile_add_comment(target, MIXED_COMMENT);
	merge_comments(&merger);
	choose_samples(&merger);
	copy_mappings(&merger);
	vec_for_each(id, &merger.chosen)
		copy_sample(&merger, *id);
	status = merger.failed ? error_no_memory(err) : copier_status(merger.copier, err);
out:
	vec_free(&merger.chosen);
	vec_free(&merger.columns);
	copier_free(merger.copier);
	vec_free(&merger.values);
	vec_free(&merger.labels);
	return status;
}

int profile_copy(const struct profile *source, const struct merge_options *options,
		 struct profile **copy, struct ktally_error *err)
{
	struct profile *profile = profile_new();
	int status = profile ? profile_merge(profile, source, options, err) : error_no_memory(err);

	if (status)
		profile_free(profile);
	*copy = status ? NULL : profile;
	return status;
}

/* Replaces the profile with one that has only the types that `other` has too. */
static int narrow_types(struct profile **profile, const struct profile *other,
			struct ktally_error *err)
{
	struct profile *narrow = profile_new();
	size_t count;
	const struct profile_type *types = profile_types(*profile, &count);
	int status;

	if (!narrow)
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		if (profile_find_type(other, *profile, i) != SIZE_MAX)
			copy_type(narrow, *profile, types[i]);
	}
	status = profile_merge(narrow, *profile, NULL, err);
	profile_free(status ? narrow : *profile);
	if (!status)
		*profile = narrow;
	return status;
}

int profile_merge_common(struct profile **target, const struct profile *source,
			 const struct merge_options *options, struct ktally_error *err)
{
	size_t count, common = 0, weights = 0;
	int status = 0;

	profile_types(*target, &count);
	for (size_t i = 0; i < count; i++) {
		bool found = profile_find_type(source, *target, i) != SIZE_MAX;

		common += found;
		weights += found && profile_count_type(*target, i) != i;
	}
	if (common && !weights && !profiles_count_alike(*target, source))
		return error_set(err, -EINVAL,
				 "time on and off the CPU would be mixed as counts of samples; "
				 "merge only profiles of one kind");
	if (common && common < count)
		status = narrow_types(target, source, err);
	return status ? status : profile_merge(*target, source, options, err);
}
