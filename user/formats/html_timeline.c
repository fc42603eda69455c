/*
 * Time is cut into columns: equal steps of a recording, or the windows of a folder. A cell is the
 * cost of one of the page's records in one column, or spread evenly over several.
 */
#include "formats/html_timeline.h"

#include <inttypes.h>

#include "analysis/cut.h"
#include "base/intern.h"
#include "formats/html_packed.h"
#include "profile/steps.h"

/* Beyond the first of each record. Steps grow until the cells fit. */
#define MAX_CELLS 1000000
/* The script's numbers are exact up to here. */
#define MAX_VALUE (INT64_C(1) << 53)
#define NS_PER_US 1000

struct column {
	u64 start, end, recorded; /* nanoseconds from the timeline's start */
	size_t window;		  /* the first that it holds */
};

struct cell {
	u32 record, first, further;
};

struct timeline {
	const struct selection *selection;
	const struct profile *profile;
	const u32 *records;
	size_t type_count;
	s64 origin_ns;
	VEC(struct column) columns;
	struct intern cells;
	VEC(s64) values; /* by cell, then type */
	s64 *part;	 /* scratch space for the values of two cells */
	bool failed;
};

static void add_cell(struct timeline *timeline, struct cell cell, const s64 *values)
{
	size_t count = timeline->type_count;
	u32 id;
	int fresh = intern_add(&timeline->cells, &cell, sizeof(cell), &id);

	timeline->failed |= fresh < 0 || vec_reserve(&timeline->values, count);
	if (timeline->failed)
		return;
	timeline->values.count += fresh ? count : 0;
	for (size_t i = 0; i < count; i++) {
		s64 *sum = &timeline->values.items[id * count + i];

		*sum = MIN_OF((fresh ? 0 : *sum) + MIN_OF(values[i], MAX_VALUE), MAX_VALUE);
	}
}

/* Adds a cell that holds only this much of each thread's wait. */
static void add_waiting(struct timeline *timeline, const struct wait *wait, struct cell cell,
			u64 length)
{
	s64 *values = timeline->part + timeline->type_count;

	for (size_t i = 0; i < timeline->type_count; i++)
		values[i] = wait_counts_in(wait, i) ? (s64)length * wait->threads : 0;
	add_cell(timeline, cell, values);
}

/*
 * A wait has the time of its end, in the column `last`. This moves what was waited before that
 * column from `timeline->part` to the earlier ones, as profile_cut() would share it out.
 */
static void spread_wait(struct timeline *timeline, const struct wait *wait, struct cell last,
			u64 time, u64 step)
{
	u64 start = time - MIN_OF(time, wait->each);
	u64 within = time - MAX_OF(start, last.first * step);
	struct cell head = { last.record, (u32)(start / step), 0 };
	struct cell middle = { last.record, head.first + 1, last.first - head.first - 2 };

	if (head.first < last.first)
		add_waiting(timeline, wait, head, middle.first * step - start);
	if (middle.first < last.first)
		add_waiting(timeline, wait, middle, (last.first - middle.first) * step);
	for (size_t i = 0; i < timeline->type_count; i++) {
		if (wait_counts_in(wait, i))
			timeline->part[i] -= (s64)(wait->each - within) * wait->threads;
	}
}

/* Gives false if there would be too many. */
static bool fill_steps(struct timeline *timeline, struct extent whole, u64 step)
{
	const struct selection *selection = timeline->selection;
	u64 last = (whole.end - whole.start - 1) / step, time;
	size_t records = 0, waits = profile_waits_type(timeline->profile);

	intern_free(&timeline->cells);
	timeline->cells = (struct intern){ 0 };
	timeline->values.count = 0;
	for (size_t i = 0; i < selection->picks.count && !timeline->failed; i++) {
		const struct pick *pick = &selection->picks.items[i];
		const s64 *values = profile_sample(timeline->profile, pick->sample).values;
		struct wait wait = profile_wait(timeline->profile, waits, pick->sample);
		struct cell cell = { .record = timeline->records[i] };

		records = MAX_OF(records, (size_t)cell.record + 1);
		if (!profile_sample_time(timeline->profile, pick->sample, &time) ||
		    time < whole.start)
			continue;
		time -= whole.start;
		cell.first = (u32)MIN_OF(time / step, last);
		for (size_t type = 0; type < timeline->type_count; type++)
			timeline->part[type] = values[type];
		if (wait.each)
			spread_wait(timeline, &wait, cell, time, step);
		add_cell(timeline, cell, timeline->part);
		if (intern_count(&timeline->cells) > records + MAX_CELLS)
			return false;
	}
	return true;
}

static void gather_steps(struct timeline *timeline)
{
	const struct profile_header *header = profile_header(timeline->profile);
	u64 length, step = header->time_step ?: FIRST_STEP_NS;
	struct extent whole;

	if (!profile_extent(timeline->profile, &whole))
		return;
	/* A rounded time can lie past the end. */
	if (header->time_step)
		whole.end = whole.start + (u64)header->duration_ns;
	length = whole.end - whole.start;
	if (whole.end <= whole.start || length > (u64)INT64_MAX / 4)
		return;
	while (length / step >= MAX_STEPS || !fill_steps(timeline, whole, step))
		step = step_after(step);
	timeline->origin_ns = whole.start_ns;
	for (u64 start = 0; start < length; start += step) {
		u64 end = MIN_OF(start + step, length);

		timeline->failed |= vec_push(&timeline->columns,
					     (struct column){ start, end, end - start, 0 }) != 0;
	}
}

static int compare_columns(const void *a, const void *b)
{
	const struct column *x = a, *y = b;

	return COMPARE(x->start, y->start) ?: COMPARE(x->window, y->window);
}

/* Makes a column for each group of windows. Gives false if any window has no time. */
static bool list_groups(struct timeline *timeline, const struct windows *windows)
{
	timeline->origin_ns = INT64_MAX;
	vec_for_each(window, &windows->list) {
		if (window->start_ns <= 0 || window->duration_ns <= 0 ||
		    window->end_ns <= window->start_ns)
			return false;
		timeline->origin_ns = MIN_OF(timeline->origin_ns, window->start_ns);
	}
	for (size_t i = 0; i < windows->list.count; i++) {
		const struct window_time *window = &windows->list.items[i];
		struct column *column;

		if (i >> windows->shift == timeline->columns.count &&
		    vec_push(&timeline->columns, (struct column){ UINT64_MAX, 0, 0, i })) {
			timeline->failed = true;
			return false;
		}
		column = &timeline->columns.items[i >> windows->shift];
		column->start =
			MIN_OF(column->start, (u64)(window->start_ns - timeline->origin_ns));
		column->end = MAX_OF(column->end, (u64)(window->end_ns - timeline->origin_ns));
		column->recorded = MIN_OF(column->recorded + (u64)window->duration_ns,
					  column->end - column->start);
	}
	vec_sort(&timeline->columns, compare_columns);
	return true;
}

/*
 * Columns must not overlap, but the windows of several hosts do. One that starts in the first half
 * of a column joins it, and a later one ends it. `places` gets the column for each window's number.
 */
static void separate_columns(struct timeline *timeline, u32 *places)
{
	struct column *items = timeline->columns.items, *last = items;

	for (size_t i = 1; i < timeline->columns.count; i++) {
		struct column next = items[i];

		if (next.start - last->start <= (last->end - last->start) / 2) {
			last->recorded = MAX_OF(last->recorded, next.recorded);
		} else {
			last->end = MIN_OF(last->end, next.start);
			*++last = next;
		}
		places[next.window] = (u32)(last - items);
	}
	timeline->columns.count = (size_t)(last - items) + 1;
}

static void gather_windows(struct timeline *timeline, const struct windows *windows)
{
	const struct selection *selection = timeline->selection;
	u32 *places = calloc(windows->list.count, sizeof(*places));

	timeline->failed |= !places;
	if (places && list_groups(timeline, windows))
		separate_columns(timeline, places);
	for (size_t i = 0;
	     timeline->columns.count && !timeline->failed && i < selection->picks.count; i++) {
		u32 sample = selection->picks.items[i].sample;
		u32 place = places[windows_number(windows, timeline->profile, sample)];

		add_cell(timeline, (struct cell){ timeline->records[i], place, 0 },
			 profile_sample(timeline->profile, sample).values);
	}
	free(places);
}

static void put_columns(const struct timeline *timeline, FILE *out)
{
	u64 at = 0;

	fputs("\"columns\":\"", out);
	vec_for_each(column, &timeline->columns) {
		u64 start = column->start / NS_PER_US, end = column->end / NS_PER_US;

		put_packed(out, start - at);
		put_packed(out, end - start);
		put_packed(out, column->recorded / NS_PER_US);
		at = end;
	}
	fputs("\",", out);
}

/* Most values of a type are multiples of its period, and are shorter in that unit. */
static void put_units(const struct timeline *timeline, s64 *units, FILE *out)
{
	fputs("\"units\":[", out);
	for (size_t type = 0; type < timeline->type_count; type++) {
		s64 unit = 0;

		for (size_t i = type; i < timeline->values.count; i += timeline->type_count) {
			for (s64 rest = timeline->values.items[i], divisor; rest; unit = divisor) {
				divisor = rest;
				rest = unit % divisor;
			}
		}
		units[type] = unit ?: 1;
		fprintf(out, "%s%" PRId64, type ? "," : "", units[type]);
	}
	fputs("],", out);
}

static int compare_cells(const void *a, const void *b, void *cells)
{
	const struct cell *x = intern_data(cells, *(const u32 *)a);
	const struct cell *y = intern_data(cells, *(const u32 *)b);

	return COMPARE(x->record, y->record) ?: COMPARE(x->first, y->first)
		       ?: COMPARE(x->further, y->further);
}

static void put_cells(struct timeline *timeline, const s64 *units, FILE *out)
{
	u32 count = intern_count(&timeline->cells), *order = calloc(count, sizeof(*order));
	struct cell before = { 0 };

	if (!order) {
		timeline->failed = true;
		return;
	}
	for (u32 id = 0; id < count; id++)
		order[id] = id;
	qsort_r(order, count, sizeof(*order), compare_cells, &timeline->cells);
	fprintf(out, "\"cellCount\":%u,\"cells\":\"", count);
	for (u32 i = 0; i < count; i++) {
		const struct cell *cell = intern_data(&timeline->cells, order[i]);
		const s64 *values = &timeline->values.items[order[i] * timeline->type_count];

		put_packed(out, cell->record - before.record);
		put_packed(out, cell->first - (cell->record == before.record ? before.first : 0));
		put_packed(out, cell->further);
		for (size_t type = 0; type < timeline->type_count; type++)
			put_packed(out, (u64)(values[type] / units[type]));
		before = *cell;
	}
	fputc('"', out);
	free(order);
}

/* A profile that pprof has subtracted from another has them. It is no record of activity. */
static bool has_negative_values(const struct timeline *timeline)
{
	for (u32 id = 1; id <= profile_sample_count(timeline->profile); id++) {
		for (size_t type = 0; type < timeline->type_count; type++) {
			if (profile_sample(timeline->profile, id).values[type] < 0)
				return true;
		}
	}
	return false;
}

int html_put_timeline(const struct selection *selection, const u32 *records,
		      const struct windows *windows, FILE *out)
{
	struct timeline timeline = { .selection = selection,
				     .profile = selection->own.profile,
				     .records = records };
	bool by_window = windows && windows->list.count;

	profile_types(timeline.profile, &timeline.type_count);
	if (has_negative_values(&timeline))
		return 0;
	timeline.part = calloc(2 * timeline.type_count, sizeof(*timeline.part));
	if (!timeline.part)
		return -ENOMEM;
	if (by_window)
		gather_windows(&timeline, windows);
	else
		gather_steps(&timeline);
	if (!timeline.failed && timeline.columns.count > 1 && intern_count(&timeline.cells)) {
		fprintf(out, "\n\"timeline\":{\"origin\":%" PRId64 ",\"windows\":%s,",
			timeline.origin_ns / (s64)NS_PER_MS, by_window ? "true" : "false");
		put_columns(&timeline, out);
		put_units(&timeline, timeline.part, out);
		put_cells(&timeline, timeline.part, out);
		fputs("},", out);
	}
	vec_free(&timeline.columns);
	intern_free(&timeline.cells);
	vec_free(&timeline.values);
	free(timeline.part);
	return timeline.failed ? -ENOMEM : 0;
}
