#include "unwind/builder.h"

#include <string.h>

#define GAP UINT32_MAX

/* A binary repeats a few hundred rules a million times, so a small cache saves most hashing. */
static u32 rule_id(struct table_builder *builder, const struct unwind_rule *rule)
{
	u32 slot = (u32)(rule->cfa_offset / 8 + rule->bp_offset * 3 + rule->bx_offset * 13 / 8);
	u32 id = 0;

	slot %= ARRAY_SIZE(builder->recent);
	if (builder->recent[slot].id_plus_one &&
	    !memcmp(&builder->recent[slot].rule, rule, sizeof(*rule)))
		return builder->recent[slot].id_plus_one - 1;
	if (intern_add(&builder->rules, rule, sizeof(*rule), &id) < 0)
		builder->status = -ENOMEM;
	else if (id >= UNWIND_MAX_RULES)
		builder->status = -E2BIG;
	builder->recent[slot].rule = *rule;
	builder->recent[slot].id_plus_one = id + 1;
	return id;
}

void table_builder_add(struct table_builder *builder, u32 start, u32 end, struct unwind_rule rule)
{
	struct table_run *run;
	u32 id;

	if (builder->status || start >= end)
		return;
	id = rule_id(builder, &rule);
	if (builder->rows.count + builder->layer.count + builder->runs.count >= UNWIND_MAX_ROWS)
		builder->status = -E2BIG;
	else if (vec_reserve(&builder->runs, 1) || vec_reserve(&builder->layer, 1))
		builder->status = -ENOMEM;
	if (builder->status)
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

/* There must be room. A row at the last one's offset replaces it; equal neighbours are merged. */
static void append(row_vec *rows, u32 offset, u32 rule)
{
	if (rows->count && rows->items[rows->count - 1].offset == offset)
		rows->count--;
	if (!rows->count || rows->items[rows->count - 1].rule != rule)
		rows->items[rows->count++] = (struct unwind_row){ offset, rule };
}

static int compare_runs(const void *left, const void *right)
{
	const struct table_run *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE(a->first_row, b->first_row);
}

static int sort_layer(struct table_builder *builder, row_vec *sorted)
{
	u32 covered = 0;

	if (vec_reserve(sorted, builder->layer.count + builder->runs.count + 1))
		return -ENOMEM;
	vec_sort(&builder->runs, compare_runs);
	append(sorted, 0, GAP);
	vec_for_each(run, &builder->runs) {
		const struct unwind_row *rows = builder->layer.items + run->first_row;

		if (run->end <= covered)
			continue;
		for (u32 i = 0; i < run->row_count; i++)
			append(sorted, MAX_OF(rows[i].offset, covered), rows[i].rule);
		append(sorted, run->end, GAP);
		covered = run->end;
	}
	return 0;
}

static int fill_gaps(row_vec *rows, const row_vec *filler)
{
	row_vec merged = { 0 };
	u32 upper = GAP, lower = GAP;
	size_t i = 0, j = 0;

	if (vec_reserve(&merged, rows->count + filler->count))
		return -ENOMEM;
	while (i < rows->count || j < filler->count) {
		u64 a = i < rows->count ? rows->items[i].offset : UINT64_MAX;
		u64 b = j < filler->count ? filler->items[j].offset : UINT64_MAX;

		if (a <= b)
			upper = rows->items[i++].rule;
		if (b <= a)
			lower = filler->items[j++].rule;
		append(&merged, (u32)MIN_OF(a, b), upper != GAP ? upper : lower);
	}
	vec_free(rows);
	*rows = merged;
	return 0;
}

void table_builder_end_layer(struct table_builder *builder)
{
	row_vec sorted = { 0 };

	if (builder->status || !builder->runs.count)
		return;
	builder->status = sort_layer(builder, &sorted);
	vec_free(&builder->layer);
	vec_free(&builder->runs);
	if (!builder->status)
		builder->status = fill_gaps(&builder->rows, &sorted);
	vec_free(&sorted);
}

static bool is_padding(u32 start, u32 end, u32 alignment)
{
	return end - start < alignment && end - start < (end & -end);
}

void table_builder_fill_padding(struct table_builder *builder, u32 alignment)
{
	u32 entry = rule_id(builder, &ENTRY_RULE);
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
	table_builder_end_layer(builder);
	table_builder_add(builder, 0, UINT32_MAX, STOP_RULE);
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
	intern_free(&builder->rules);
}
