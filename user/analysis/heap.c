#include "analysis/heap.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/merge.h"
#include "analysis/summary.h"
#include "base/text.h"

/* pprof does not print a comment that starts with "#". */
#define SERIES_PREFIX "#ktally: nanoseconds for each step, and bytes in use:"

const char *heap_type_name(enum heap_type type)
{
	static const char *const names[HEAP_TYPE_COUNT] = { "alloc_objects", "alloc_space",
							    "inuse_objects", "inuse_space",
							    "peak_objects",  "peak_space" };

	return names[type];
}

const char *heap_type_unit(enum heap_type type)
{
	return type % 2 ? "bytes" : "count";
}

bool type_is_level(const char *name)
{
	return text_starts_with(name, "inuse_") || text_starts_with(name, "peak_");
}

size_t profile_heap_types(const struct profile *profile)
{
	size_t count, matched = 0;
	const struct profile_type *types = profile_types(profile, &count);

	for (size_t i = 0; i < count; i++) {
		const char *name = profile_string(profile, types[i].name);

		matched = strcmp(name, heap_type_name(matched)) ? 0 : matched + 1;
		if (matched == HEAP_TYPE_COUNT)
			return i + 1 - matched;
	}
	return SIZE_MAX;
}

const char *profile_heap_doubt(const struct profile *profile)
{
	size_t skipped = strlen("ktally: ");

	if (profile_has_comment(profile, LOST_FREES_COMMENT))
		return &LOST_FREES_COMMENT[skipped];
	return profile_has_comment(profile, UNFOLLOWED_COMMENT) ? &UNFOLLOWED_COMMENT[skipped]
								: NULL;
}

/* Clears a count of objects and the bytes after it. */
static void clear_pair(struct profile *profile, size_t objects)
{
	profile_clear_type(profile, objects);
	profile_clear_type(profile, objects + 1);
}

int profile_append(struct profile *target, const struct profile *later, struct ktally_error *err)
{
	size_t first = profile_heap_types(target), peak = first + HEAP_PEAK_SPACE;
	struct profile *copy;
	int ret;

	if (first == SIZE_MAX || first != profile_heap_types(later))
		return profile_merge(target, later, NULL, err);
	ret = profile_copy(later, NULL, &copy, err);
	if (ret)
		return ret;
	clear_pair(target, first + HEAP_INUSE_OBJECTS);
	clear_pair(profile_type_sum(copy, peak) > profile_type_sum(target, peak) ? target : copy,
		   first + HEAP_PEAK_OBJECTS);
	ret = profile_merge(target, copy, NULL, err);
	profile_free(copy);
	return ret;
}

static void series_halve(struct heap_series *series)
{
	for (size_t i = 0; i < series->count; i++)
		series->bytes[i / 2] = MAX_OF(series->bytes[i], series->bytes[i & ~(size_t)1]);
	series->count = (series->count + 1) / 2;
	series->step_ns *= 2;
}

void heap_series_add(struct heap_series *series, u64 offset_ns, u64 bytes)
{
	series->step_ns = series->step_ns ?: NS_PER_MS;
	while (offset_ns / series->step_ns >= HEAP_SERIES_POINTS)
		series_halve(series);
	while (series->count <= offset_ns / series->step_ns)
		series->bytes[series->count++] = series->last;
	series->bytes[series->count - 1] = MAX_OF(series->bytes[series->count - 1], bytes);
	series->last = bytes;
}

void heap_series_store(const struct heap_series *series, struct profile *profile)
{
	char text[sizeof(SERIES_PREFIX) +
		  (HEAP_SERIES_POINTS + 1) * sizeof("18446744073709551615")];
	char *end = text + sprintf(text, SERIES_PREFIX " %" PRIu64, series->step_ns);

	for (size_t i = 0; i < series->count; i++)
		end += sprintf(end, " %" PRIu64, series->bytes[i]);
	profile_add_comment(profile, text);
}

bool heap_series_read(struct heap_series *series, const struct profile *profile)
{
	size_t count, found = 0;
	const u32 *comments = profile_comments(profile, &count);

	for (size_t i = 0; i < count; i++) {
		const char *text = profile_string(profile, comments[i]);
		char *rest;

		if (strncmp(text, SERIES_PREFIX, strlen(SERIES_PREFIX)) != 0)
			continue;
		found++;
		series->step_ns = strtoull(text + strlen(SERIES_PREFIX), &rest, 10);
		for (series->count = 0; *rest == ' ' && series->count < HEAP_SERIES_POINTS;)
			series->bytes[series->count++] = strtoull(rest, &rest, 10);
	}
	return found == 1 && series->step_ns && series->count;
}
