#include "builder/columns.h"

#include <stdio.h>
#include <string.h>

#define COUNT "count"
#define NANOSECONDS "nanoseconds"

/* Readers choose a type by its name, so a name that is taken already gets a number. */
static int add_type(struct columns *columns, const char *name, const char *suffix, const char *unit,
		    u32 *index)
{
	char text[512];
	int fresh;

	snprintf(text, sizeof(text), "%.400s%s", name, suffix);
	for (size_t n = columns->samplers.count + 1;
	     !(fresh = intern_add(&columns->names, text, strlen(text), index)); n++)
		snprintf(text, sizeof(text), "%.400s#%zu%s", name, n, suffix);
	return fresh < 0 ? fresh : vec_push(&columns->units, unit);
}

static int add_heap(struct columns *columns, struct sampler_columns *added)
{
	int ret = 0;
	u32 index;

	columns->heap = intern_count(&columns->names);
	added->weight = columns->heap + HEAP_ALLOC_SPACE;
	added->is_heap = true;
	for (enum heap_type type = 0; !ret && type < HEAP_TYPE_COUNT; type++)
		ret = add_type(columns, heap_type_name(type), "", heap_type_unit(type), &index);
	return ret;
}

static int add_live(struct columns *columns, const struct sampler *sampler, u32 *units_seen,
		    struct sampler_columns *added)
{
	bool first = !(*units_seen & 1U << sampler->unit);

	*units_seen |= 1U << sampler->unit;
	if (sampler->unit == WEIGHT_BYTES)
		return add_heap(columns, added);
	if (sampler->unit == WEIGHT_EVENTS)
		return add_type(columns, sampler->name, "", COUNT, &added->weight);
	if (!first)
		return add_type(columns, sampler->name, "", NANOSECONDS, &added->weight);
	added->in_wall = true;
	return add_type(columns, sampler->unit == WEIGHT_CPU_NS ? "cpu" : "off_cpu", "",
			NANOSECONDS, &added->weight);
}

static int add_recorded(struct columns *columns, const struct sampler *sampler,
			struct sampler_columns *added)
{
	int ret = add_type(columns, sampler->name, "_sample", COUNT, &added->count);

	return ret ? ret : add_type(columns, sampler->name, "_event", COUNT, &added->weight);
}

static u64 sampler_period(const struct sampler *sampler)
{
	if (sampler->unit == WEIGHT_OFF_CPU_NS)
		return 0;
	if (!sampler->period && sampler->frequency && sampler->unit == WEIGHT_CPU_NS)
		return NS_PER_SEC / sampler->frequency;
	return sampler->period;
}

int columns_init(struct columns *columns, const struct stream_info *info, struct ktally_error *err)
{
	const u32 both = 1U << WEIGHT_CPU_NS | 1U << WEIGHT_OFF_CPU_NS;
	u32 units_seen = 0, samples;
	int ret = 0;

	if (info->sampler_count > MAX_SAMPLERS)
		return error_set(err, -E2BIG, "it has %zu events, and a profile holds at most %d",
				 info->sampler_count, MAX_SAMPLERS);
	columns->live = info->live;
	if (info->live || !info->sampler_count)
		ret = add_type(columns, "samples", "", COUNT, &samples);
	for (size_t i = 0; !ret && i < info->sampler_count; i++) {
		const struct sampler *sampler = &info->samplers[i];
		struct sampler_columns added = { .period = sampler_period(sampler) };

		ret = info->live ? add_live(columns, sampler, &units_seen, &added)
				 : add_recorded(columns, sampler, &added);
		if (!ret)
			ret = vec_push(&columns->samplers, added);
	}
	if (!ret && (units_seen & both) == both)
		ret = add_type(columns, "wall", "", NANOSECONDS, &columns->wall);
	if (!ret)
		columns->values = calloc(intern_count(&columns->names), sizeof(*columns->values));
	return columns->values ? 0 : error_no_memory(err);
}

void columns_free(struct columns *columns)
{
	intern_free(&columns->names);
	vec_free(&columns->units);
	vec_free(&columns->samplers);
	free(columns->values);
}

static u32 type_name(const struct columns *columns, u32 index, struct profile *profile)
{
	return profile_add_string(profile, intern_data(&columns->names, index));
}

void columns_describe(const struct columns *columns, struct profile *profile)
{
	struct profile_header *header = profile_edit_header(profile);
	const struct sampler_columns *first = NULL;

	for (u32 i = 0; i < intern_count(&columns->names); i++)
		profile_add_type(profile, intern_data(&columns->names, i), columns->units.items[i]);
	for (size_t i = 0; i < columns->samplers.count; i++) {
		const struct sampler_columns *sampler = &columns->samplers.items[i];

		if (!first || (!first->period && sampler->period) || first->is_heap)
			first = sampler;
	}
	if (!columns->live || !first)
		return;
	header->period = (s64)MAX_OF(first->period, 1);
	header->period_type.name = first->is_heap ? profile_add_string(profile, HEAP_PERIOD_TYPE)
						  : type_name(columns, first->weight, profile);
	header->period_type.unit = profile_add_string(profile, columns->units.items[first->weight]);
}

void columns_choose_default(const struct columns *columns, u32 sampler, struct profile *profile)
{
	u32 index = columns->wall;

	/* All windows of a live stream get the same default, whichever samplers fired in them. */
	if (columns->live || sampler >= columns->samplers.count)
		sampler = 0;
	if (!index && columns->samplers.count)
		index = columns->samplers.items[sampler].is_heap
				? columns->heap + HEAP_INUSE_SPACE
				: columns->samplers.items[sampler].weight;
	profile_edit_header(profile)->default_type = type_name(columns, index, profile);
}

static void add_values(struct columns *columns, const struct sampler_columns *sampler, u64 count,
		       u64 weight, struct profile *profile, u32 stack, u32 labels)
{
	s64 *values = columns->values;

	if (columns->wall && sampler->in_wall)
		values[columns->wall] = (s64)MIN_OF(weight, INT64_MAX);
	values[sampler->count] = (s64)MIN_OF(count, INT64_MAX);
	values[sampler->weight] = (s64)MIN_OF(weight, INT64_MAX);
	profile_add_sample(profile, stack, labels, values);
	values[sampler->count] = values[sampler->weight] = values[columns->wall] = 0;
}

void columns_add_sample(struct columns *columns, const struct sample_event *sample,
			struct profile *profile, u32 stack, u32 labels)
{
	struct sampler_columns *sampler = &columns->samplers.items[sample->sampler];

	sampler->samples += sample->count;
	sampler->weights += sample->weight;
	/* The bytes of an allocation come later, with the rest of the heap. */
	add_values(columns, sampler, sample->count, sample->block ? 0 : sample->weight, profile,
		   stack, labels);
}

void columns_add_lost(struct columns *columns, const struct lost_event *lost,
		      struct profile *profile, u32 stack, u32 labels)
{
	const struct sampler_columns *sampler = &columns->samplers.items[lost->sampler];
	u64 each = sampler->period, weight = lost->weight;

	if (!each)
		each = sampler->samples ? sampler->weights / sampler->samples : 1;
	if (!weight && __builtin_mul_overflow(each, lost->count, &weight))
		weight = UINT64_MAX;
	add_values(columns, sampler, lost->count, weight, profile, stack, labels);
}

void columns_add_heap(struct columns *columns, const u64 amounts[HEAP_TYPE_COUNT],
		      struct profile *profile, u32 stack, u32 labels)
{
	s64 *values = columns->values + columns->heap;

	for (size_t type = 0; type < HEAP_TYPE_COUNT; type++)
		values[type] = (s64)MIN_OF(amounts[type], INT64_MAX);
	profile_add_sample(profile, stack, labels, columns->values);
	memset(values, 0, HEAP_TYPE_COUNT * sizeof(*values));
}
