#include "formats/perfetto/dump_list.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

#define LISTED 32

static u64 heap_key(const struct subject *dump)
{
	return (u64)dump->pid << 32 | dump->heap;
}

/* The times of the selected dumps of the heap of `like`, or of all dumps if that is NULL. */
struct time_list {
	size_t count;
	char text[LISTED * 22 + 32];
};

static struct time_list list_times(const struct reading *reading, const struct subject *dumps,
				   size_t count, const struct subject *like)
{
	struct time_list list = { 0 };
	size_t size = 0;
	s64 last = 0;

	for (const struct subject *dump = dumps; dump < dumps + count; dump++) {
		if (like && (heap_key(dump) != heap_key(like) ||
			     !reading_wants_time(reading, dump->first_time)))
			continue;
		if (list.count && dump->first_time == last)
			continue;
		last = dump->first_time;
		if (++list.count < LISTED)
			size += (size_t)sprintf(list.text + size, "%s%" PRId64, size ? ", " : "",
						last);
	}
	if (list.count >= LISTED)
		sprintf(list.text + size, "%s%" PRId64, list.count > LISTED ? " ... " : ", ", last);
	return list;
}

static void refuse_sum(struct reading *reading, const struct subject *dumps, size_t count,
		       const struct subject *repeated)
{
	struct time_list list = list_times(reading, dumps, count, repeated);
	char *heap =
		text_to_printable(repeated->heap ? reading_text(reading, repeated->heap) : "Java");

	if (reading_ok(reading, heap ? 0 : -ENOMEM))
		reading_fail(
			reading, -EINVAL,
			"process %u has %zu dumps of its %.40s heap, which must not be summed; "
			"convert's --split writes them all; or choose one with --timestamps: %s",
			repeated->pid, list.count, heap, list.text);
	free(heap);
}

static int compare_times(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return COMPARE(a->first_time, b->first_time) ?: COMPARE(heap_key(a), heap_key(b));
}

void dump_list_check(struct reading *reading, struct subject *dumps, size_t count)
{
	const struct perfetto_read_options *options = reading->options;
	struct map heaps = { 0 }, times = { 0 };
	size_t selected = 0;

	if (!count)
		return;
	qsort(dumps, count, sizeof(*dumps), compare_times);
	for (size_t i = 0; i < count && !reading->status; i++) {
		if (!reading_wants_time(reading, dumps[i].first_time))
			continue;
		selected++;
		reading_slot(reading, &times, (u64)dumps[i].first_time);
		if (reading_slot(reading, &heaps, heap_key(&dumps[i]))->value++ && !options->split)
			refuse_sum(reading, dumps, count, &dumps[i]);
	}
	results_check_count(reading, selected);
	if (!times.count)
		reading_fail(reading, -ENODATA, "no dump was taken %s; there are: %s",
			     time_range_is_set(&options->range)
				     ? "within the time range, so choose one with --timestamps"
				     : "at a time that --timestamps gives",
			     list_times(reading, dumps, count, NULL).text);
	for (size_t i = 0; !reading->status && i < options->timestamp_count; i++) {
		if (!map_find(&times, options->timestamps[i]))
			log_warn(options->log, "%s has no dump at time %" PRIu64, reading->name,
				 options->timestamps[i]);
	}
	map_free(&heaps);
	map_free(&times);
}
