#include "agent/export/division.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "agent/labels.h"
#include "analysis/copier.h"
#include "analysis/heap.h"
#include "analysis/label.h"
#include "base/hash.h"

/* Generous sizes for the entries of an encoded profile, without their strings. */
#define HEADER_BYTES 512
#define SAMPLE_BYTES 16
#define VALUE_BYTES 10
#define LABEL_BYTES 12
#define CALL_BYTES 3
#define FRAME_BYTES 24
#define LINE_BYTES 40
#define MAPPING_BYTES 64
#define STRING_BYTES 4

struct divider {
	struct division *division;
	part_measure *measure;
	/* By sample: twice the string id of its service, plus one for a sample of the heap. */
	u32 *series;
	/* By id: the number of the last weighing that has counted the entry. */
	u32 *strings, *frames, *mappings;
	u32 weighing;
};

bool division_is_heap_type(const struct division *division, size_t type)
{
	return type >= division->heap_types && type - division->heap_types < HEAP_TYPE_COUNT;
}

/* The first type counts the samples of all events. */
static bool is_heap_sample(const struct division *division, u32 sample)
{
	const s64 *values = profile_sample(division->window, sample).values;
	size_t count;

	profile_types(division->window, &count);
	for (size_t type = 1; type < count; type++)
		if (values[type] && !division_is_heap_type(division, type))
			return false;
	return division->heap_types != SIZE_MAX;
}

static bool is_new(const struct divider *divider, u32 *weighing)
{
	bool was_counted = *weighing == divider->weighing;

	*weighing = divider->weighing;
	return !was_counted;
}

static size_t weigh_string(struct divider *divider, u32 id)
{
	if (!is_new(divider, &divider->strings[id]))
		return 0;
	return STRING_BYTES + strlen(profile_string(divider->division->window, id));
}

static size_t weigh_frame(struct divider *divider, u32 id)
{
	const struct profile *window = divider->division->window;
	struct profile_frame frame = profile_frame(window, id);
	const struct profile_mapping *mapping = profile_mapping(window, frame.mapping);
	size_t count, weight = FRAME_BYTES;
	const struct profile_line *lines = profile_lines(window, frame.lines, &count);

	if (is_new(divider, &divider->mappings[frame.mapping]))
		weight += MAPPING_BYTES + weigh_string(divider, mapping->path) +
			  weigh_string(divider, mapping->build_id);
	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function =
			profile_function(window, lines[i].function);

		weight += LINE_BYTES + weigh_string(divider, function->name) +
			  weigh_string(divider, function->system_name) +
			  weigh_string(divider, function->file);
	}
	return weight;
}

/* Sets the part's weight and its number of samples. */
static void weigh_part(struct divider *divider, struct part *part)
{
	const struct profile *window = divider->division->window;
	size_t types;

	profile_types(window, &types);
	divider->weighing++;
	part->weight = HEADER_BYTES;
	part->samples = 0;
	for (size_t i = 0; i < part->own.count; i++) {
		struct profile_sample sample = profile_sample(window, part->own.ids[i]);
		size_t depth, count;
		const u32 *frames = profile_stack(window, sample.stack, &depth);
		const struct profile_label *labels = profile_labels(window, sample.labels, &count);

		part->samples += (u64)sample.values[0];
		part->weight += SAMPLE_BYTES + types * VALUE_BYTES + depth * CALL_BYTES;
		for (size_t k = 0; k < depth; k++) {
			if (is_new(divider, &divider->frames[frames[k]]))
				part->weight += weigh_frame(divider, frames[k]);
		}
		for (size_t k = 0; k < count; k++)
			part->weight += LABEL_BYTES + weigh_string(divider, labels[k].key) +
					weigh_string(divider, labels[k].text);
	}
}

/* Halves the part until it fits. Only a heavy one needs to be measured. */
static int fit_part(struct divider *divider, struct part *part, struct ktally_error *err)
{
	for (;; part->own.count /= 2) {
		weigh_part(divider, part);
		if (part->weight > PART_MAX_BYTES && divider->measure) {
			int ret = divider->measure(divider->division, part, &part->weight, err);

			if (ret)
				return ret;
		}
		if (part->weight <= PART_MAX_BYTES || part->own.count == 1)
			return 0;
	}
}

static int divide_series(struct divider *divider, struct sample_span series,
			 struct ktally_error *err)
{
	u32 number = divider->series[*series.ids];
	const char *service = profile_string(divider->division->window, number / 2);
	struct part part = { .own.count = PART_MAX_SAMPLES,
			     .series = series,
			     .service = *service ? service : "unknown",
			     .of_heap = number % 2,
			     .key = hash_bytes(1 + number % 2, service, strlen(service) + 1) };
	int ret = 0;

	for (size_t done = 0; !ret && done < series.count; done += part.own.count) {
		part.own.ids = series.ids + done;
		part.own.count = MIN_OF(part.own.count, series.count - done);
		ret = fit_part(divider, &part, err);
		if (!ret && vec_push(&divider->division->parts, part))
			ret = error_no_memory(err);
	}
	return ret;
}

static int compare_series(const void *left, const void *right, void *context)
{
	const u32 *series = context, a = *(const u32 *)left, b = *(const u32 *)right;

	return series[a] != series[b] ? COMPARE(series[a], series[b]) : COMPARE(a, b);
}

static int divide_window(struct divider *divider, struct ktally_error *err)
{
	struct division *division = divider->division;
	size_t count = profile_sample_count(division->window);
	u32 *series = divider->series, *order = division->order;
	int ret = 0;

	for (u32 id = 1; id <= count; id++) {
		series[id] = 2 * profile_label_string(division->window, id, SERVICE_KEY) +
			     is_heap_sample(division, id);
		order[id - 1] = id;
	}
	qsort_r(order, count, sizeof(*order), compare_series, series);
	for (size_t start = 0, end = 0; !ret && start < count; start = end) {
		while (end < count && series[order[end]] == series[order[start]])
			end++;
		ret = divide_series(divider, (struct sample_span){ order + start, end - start },
				    err);
	}
	return ret;
}

/*
 * The stand-in is the binary's name in brackets. With the offset in it, the time of one function
 * would be scattered over many names.
 */
static void name_bare_frames(struct profile *window)
{
	for (u32 id = 1; id <= profile_frame_count(window); id++) {
		struct profile_frame frame = profile_frame(window, id);
		const char *path, *file;
		struct profile_function function = { 0 };
		struct profile_line line = { 0 };
		char name[NAME_MAX + 3];

		if (frame.lines)
			continue;
		path = profile_string(window, profile_mapping(window, frame.mapping)->path);
		file = *path == '[' ? path : basename(path);
		snprintf(name, sizeof(name), *file == '[' ? "%s" : "[%s]",
			 *file ? file : "unknown");
		function.name = profile_add_string(window, name);
		line.function = profile_add_function(window, &function);
		profile_name_frame(window, id, profile_add_lines(window, &line, 1));
	}
}

/* Pyroscope would keep the frames nearest the root, and lose the leaf. */
static void shorten_deep_stacks(struct division *division)
{
	const size_t inner = PART_MAX_DEPTH / 2, outer = PART_MAX_DEPTH - inner - 1;
	u32 count = profile_stack_count(division->window), kept[PART_MAX_DEPTH];

	for (u32 id = 1; id <= count; id++) {
		size_t depth;
		const u32 *frames = profile_stack(division->window, id, &depth);

		if (depth <= PART_MAX_DEPTH)
			continue;
		memcpy(kept, frames, inner * sizeof(*kept));
		kept[inner] = profile_add_named_frame(division->window, SHORTENED_NAME);
		memcpy(kept + inner + 1, frames + depth - outer, outer * sizeof(*kept));
		division->shortened[id] = profile_add_stack(division->window, kept, PART_MAX_DEPTH);
	}
}

static u32 *by_id(u32 greatest)
{
	return calloc((size_t)greatest + 1, sizeof(u32));
}

static int division_init(struct division *division, part_measure *measure, struct ktally_error *err)
{
	struct profile *window = division->window;
	struct divider divider = { .division = division,
				   .measure = measure,
				   .series = by_id(profile_sample_count(window)),
				   .strings = by_id(profile_string_count(window)),
				   .frames = by_id(profile_frame_count(window)),
				   .mappings = by_id(profile_mapping_count(window)) };
	int ret;

	division->heap_types = profile_heap_types(window);
	division->order = by_id(profile_sample_count(window));
	division->shortened = by_id(profile_stack_count(window));
	if (divider.series && divider.strings && divider.frames && divider.mappings &&
	    division->order && division->shortened)
		ret = divide_window(&divider, err);
	else
		ret = error_no_memory(err);
	/* These come after the division, so that it is the same as that of earlier releases. */
	if (!ret) {
		name_bare_frames(window);
		shorten_deep_stacks(division);
		ret = profile_status(window, err);
	}
	free(divider.series);
	free(divider.strings);
	free(divider.frames);
	free(divider.mappings);
	return ret;
}

int division_new(struct profile *window, part_measure *measure, struct division **out,
		 struct ktally_error *err)
{
	struct division *division = calloc(1, sizeof(*division));
	int ret;

	if (!division) {
		profile_free(window);
		return error_no_memory(err);
	}
	division->window = window;
	ret = division_init(division, measure, err);
	if (ret)
		division_free(division);
	*out = ret ? NULL : division;
	return ret;
}

void division_free(struct division *division)
{
	if (!division)
		return;
	profile_free(division->window);
	vec_free(&division->parts);
	free(division->order);
	free(division->shortened);
	free(division);
}

static void copy_header(const struct profile *window, const struct part_view *view,
			struct copier *copier, struct profile *copy)
{
	struct profile_header *header = profile_edit_header(copy);
	u32 default_type = profile_header(window)->default_type;
	size_t count;
	const struct profile_type *types = profile_types(window, &count);
	const u32 *comments = profile_comments(window, &count);

	*header = *profile_header(window);
	header->period_type.name = copier_string(copier, header->period_type.name);
	header->period_type.unit = copier_string(copier, header->period_type.unit);
	header->default_type = 0;
	vec_for_each(column, &view->columns) {
		struct profile_type type = types[column->type];

		profile_add_type(copy, profile_string(window, type.name),
				 profile_string(window, type.unit));
		if (type.name == default_type)
			header->default_type = copier_string(copier, default_type);
	}
	for (size_t i = 0; i < count; i++)
		profile_add_comment(copy, profile_string(window, comments[i]));
}

/* `values` is scratch space for the view's columns. */
static void copy_sample(const struct division *division, u32 id, const struct part_view *view,
			struct copier *copier, s64 *values, struct profile *copy)
{
	struct profile_sample sample = profile_sample(division->window, id);
	u32 stack = copier_stack(copier, division->shortened[sample.stack] ?: sample.stack);

	for (size_t i = 0; i < view->columns.count; i++) {
		s64 divisor = view->columns.items[i].divisor;
		s64 value = sample.values[view->columns.items[i].source];

		values[i] = value / divisor + (value % divisor > divisor / 2);
	}
	profile_add_sample(copy, stack,
			   copier_labels(copier, sample.labels, view->keep_label, view->context),
			   values);
}

int division_copy(const struct division *division, const struct part *const *chosen, size_t count,
		  const struct part_view *view, struct profile **out, struct ktally_error *err)
{
	struct profile *copy = profile_new();
	struct copier *copier = copy ? copier_new(copy, division->window) : NULL;
	s64 *values = calloc(view->columns.count + 1, sizeof(*values));
	int ret = copier && values ? 0 : error_no_memory(err);

	if (!ret) {
		copy_header(division->window, view, copier, copy);
		for (size_t i = 0; i < count; i++) {
			for (size_t k = 0; k < chosen[i]->own.count; k++)
				copy_sample(division, chosen[i]->own.ids[k], view, copier, values,
					    copy);
		}
		ret = copier_status(copier, err);
	}
	free(values);
	copier_free(copier);
	if (ret)
		profile_free(copy);
	*out = ret ? NULL : copy;
	return ret;
}
