#include "unwind/builder.h"

#include <string.h>

#include "base/map.h"

#define GAP UINT32_MAX

static __attribute__((noinline)) u32 intern_rule(struct table_builder *builder,
						 struct recent_rule *recent, u64 low, u64 high)
{
	u32 id = 0;

	*recent = (struct recent_rule){ .words = { low, high } };
	if (intern_add(&builder->rules, recent->words, sizeof(recent->words), &id) < 0)
		builder->status = -ENOMEM;
	else if (id >= UNWIND_MAX_RULES)
		builder->status = -E2BIG;
	recent->id_plus_one = id + 1;
	return id;
}

/* A binary repeats a few hundred rules a million times, so a small cache saves most hashing. */
static inline u32 rule_id(struct table_builder *builder, struct unwind_rule rule)
{
	struct recent_rule *recent;
	u64 words[2];

	memcpy(words, &rule, sizeof(words));
	recent = &builder->recent[cache_slot(words[0] + words[1], RECENT_BITS)];
	if (recent->words[0] == words[0] && recent->words[1] == words[1] && recent->id_plus_one)
		return recent->id_plus_one - 1;
	return intern_rule(builder, recent, words[0], words[1]);
}

static bool make_room(struct table_builder *builder)
{
	if (builder->rows.count + builder->layer.count + builder->runs.count >= UNWIND_MAX_ROWS)
		builder->status = -E2BIG;
	else if (vec_reserve(&builder->runs, 1) || vec_reserve(&builder->layer, 1))
		builder->status = -ENOMEM;
	return !builder->status;
}

void table_builder_add(struct table_builder *builder, u32 start, u32 end, struct unwind_rule rule)
{
	struct table_run *run;
	u32 id;

	if (builder->status || start >= end)
		return;
	id = rule_id(builder, rule);
	if (!make_room(builder))
		return;
	if (!builder->runs.count || builder->runs.items[builder->runs.count - 1].end != start)
		builder->runs.items[builder->runs.count++] =
			(struct table_run){ start, start, (u32)builder->layer.count, 0 };
	run = &builder->runs.items[builder->runs.count - 1];
	run->end = end;
	if (run->row_count && builder->layer.items[builder->layer.count - 1].rule == id)
		return;
	builder->layer.items[builder->layer.count++] = (struct unwind_row){ start, id };
	run->row_count++;
}

/*
 * The caller has made room. A row at the same offset as the last one replaces it, and a row with
 * the same rule as the last one is left out.
 */
static inline void append(row_vec *rows, u32 offset, u32 rule)
{
	if (rows->count && rows->items[rows->count - 1].offset == offset)
		rows->count--;
	if (!rows->count || rows->items[rows->count - 1].rule != rule)
		rows->items[rows->count++] = (struct unwind_row){ offset, rule };
}

/* Sorts runs by their starts. This radix sort is stable, and many times faster than qsort. */
static void sort_runs(struct table_run *runs, struct table_run *spare, size_t count)
{
	for (u32 shift = 0; shift < 32; shift += 8) {
		struct table_run *from = shift & 8 ? spare : runs, *to = shift & 8 ? runs : spare;
		u32 places[UINT8_MAX + 2] = { 0 };

		for (size_t i = 0; i < count; i++)
			places[(u8)(from[i].start >> shift) + 1]++;
		for (u32 i = 1; i <= UINT8_MAX; i++)
			places[i] += places[i - 1];
		for (size_t i = 0; i < count; i++)
			to[places[(u8)(from[i].start >> shift)]++] = from[i];
	}
}

static int sort_layer(struct table_builder *builder, row_vec *sorted)
{
	size_t run_count = builder->runs.count;
	u32 covered = 0;

	if (vec_reserve(sorted, builder->layer.count + run_count + 1) ||
	    vec_reserve(&builder->runs, run_count))
		return -ENOMEM;
	sort_runs(builder->runs.items, builder->runs.items + run_count, run_count);
	append(sorted, 0, GAP);
	vec_for_each(run, &builder->runs) {
		const struct unwind_row *row = builder->layer.items + run->first_row;
		const struct unwind_row *end = row + run->row_count;

		if (run->end <= covered)
			continue;
		/* Only the first rows of a run can overlap the runs before it. */
		do
			append(sorted, MAX_OF(row->offset, covered), row->rule);
		while (++row < end && row->offset <= covered);
		memcpy(sorted->items + sorted->count, row, (size_t)(end - row) * sizeof(*row));
		sorted->count += (size_t)(end - row);
		append(sorted, run->end, GAP);
		covered = run->end;
	}
	return 0;
}

/* Moves the rows from `*next` that start before `limit` down to the end of the merged ones. */
static void keep_rows(row_vec *merged, const struct unwind_row **next, const struct unwind_row *end,
		      u64 limit)
{
	const struct unwind_row *last = unwind_row_find(*next, (u32)(end - *next), limit - 1);
	size_t count = last ? (size_t)(last + 1 - *next) : 0;

	memmove(merged->items + merged->count, *next, count * sizeof(**next));
	merged->count += count;
	*next += count;
}

/*
 * Merges a layer into the rows. It fills their gaps, and with `replaces` it wins everywhere. This
 * works in place, because a later layer usually adds a few rows to a hundred thousand.
 */
static int merge_rows(row_vec *rows, const row_vec *filler, bool replaces)
{
	const struct unwind_row *next, *end;
	u32 upper = GAP, lower = GAP;
	size_t j = 0;

	if (vec_reserve(rows, filler->count))
		return -ENOMEM;
	next = memmove(rows->items + filler->count, rows->items, rows->count * sizeof(*next));
	end = next + rows->count;
	rows->count = 0;
	while (next < end || j < filler->count) {
		u64 a = next < end ? next->offset : UINT64_MAX;
		u64 b = j < filler->count ? filler->items[j].offset : UINT64_MAX;

		if (a <= b)
			upper = next++->rule;
		if (b <= a)
			lower = filler->items[j++].rule;
		append(rows, (u32)MIN_OF(a, b),
		       upper == GAP || (replaces && lower != GAP) ? lower : upper);
		if (a < b && lower == GAP) {
			keep_rows(rows, &next, end, b);
			upper = rows->items[rows->count - 1].rule;
		}
	}
	return 0;
}

static void end_layer(struct table_builder *builder, bool replaces)
{
	row_vec sorted = { 0 };

	if (builder->status || !builder->runs.count)
		return;
	builder->status = sort_layer(builder, &sorted);
	vec_free(&builder->layer);
	vec_free(&builder->runs);
	if (!builder->rows.count) {
		builder->rows = sorted;
		return;
	}
	if (!builder->status)
		builder->status = merge_rows(&builder->rows, &sorted, replaces);
	vec_free(&sorted);
}

void table_builder_end_layer(struct table_builder *builder)
{
	end_layer(builder, false);
}

void table_builder_end_revision(struct table_builder *builder)
{
	end_layer(builder, true);
}

static bool is_padding(u32 start, u32 end, u32 alignment)
{
	return end - start < alignment && end - start < (end & -end);
}

void table_builder_fill_padding(struct table_builder *builder, u32 alignment)
{
	u32 entry = rule_id(builder, builder->cpu->entry_rule);
	row_vec *rows = &builder->rows;
	size_t count = rows->count;

	rows->count = 0;
	for (size_t i = 0; i < count; i++) {
		struct unwind_row row = rows->items[i];

		if (row.rule == GAP && i + 1 < count &&
		    is_padding(row.offset, rows->items[i + 1].offset, alignment))
			row.rule = entry;
		append(rows, row.offset, row.rule);
	}
}

bool table_builder_next_gap(const struct table_builder *builder, u32 *start, u32 *end, u32 limit)
{
	const struct unwind_row *rows = builder->rows.items, *last, *row;

	*end = limit;
	if (!builder->rows.count)
		return *start < limit;
	last = rows + builder->rows.count - 1;
	row = unwind_row_find(rows, (u32)builder->rows.count, *start);
	while (row < last && row->rule != GAP && row->offset < limit)
		row++;
	*start = MAX_OF(*start, row->offset);
	if (row < last)
		*end = MIN_OF(limit, row[1].offset);
	return *start < limit;
}

const struct unwind_rule *table_builder_rule_at(const struct table_builder *builder, u32 offset)
{
	const struct unwind_row *row =
		unwind_row_find(builder->rows.items, (u32)builder->rows.count, offset);

	return row && row->rule != GAP ? intern_data(&builder->rules, row->rule) : NULL;
}

int table_builder_finish(struct table_builder *builder, struct unwind_table *table)
{
	u32 start = 0, end;

	table_builder_end_layer(builder);
	for (; table_builder_next_gap(builder, &start, &end, UINT32_MAX); start = end)
		table_builder_add(builder, start, end, STOP_RULE);
	table_builder_end_layer(builder);
	if (builder->status)
		return builder->status;
	/* The last row is the gap from UINT32_MAX on. */
	table->row_count = (u32)builder->rows.count - 1;
	table->rule_count = intern_count(&builder->rules);
	table->rules = calloc(table->rule_count, sizeof(*table->rules));
	if (!table->rules)
		return -ENOMEM;
	for (u32 i = 0; i < table->rule_count; i++)
		memcpy(&table->rules[i], intern_data(&builder->rules, i), sizeof(*table->rules));
	table->rows = reallocarray(builder->rows.items, table->row_count, sizeof(*table->rows));
	if (!table->rows)
		table->rows = builder->rows.items;
	builder->rows = (row_vec){ 0 };
	return 0;
}

void table_builder_free(struct table_builder *builder)
{
	vec_free(&builder->rows);
	vec_free(&builder->layer);
	vec_free(&builder->runs);
	vec_free(&builder->coarse);
	intern_free(&builder->rules);
}
