#include "symbols/dwarf_index.h"

#include "base/search.h"
#include "symbols/dwarf_aranges.h"

#define MAX_RANGES (4 << 20)
#define MAX_UNITS (1 << 19)
/* What libdw keeps for each unit, roughly. */
#define UNIT_MEMORY 1024

void dwarf_index_start(struct dwarf_index *index)
{
	work_start(&index->work, index->main.memory + index->splits.memory);
}

struct collector {
	struct dwarf_index *index;
	const struct split_unit *split;
	struct ranges *ranges;
	struct range range;
};

/* The linker moves the code that it discards to address 0 or 1, where it may cover real code. */
static int add_range(void *context, u64 start, u64 end)
{
	struct collector *collector = context;
	struct ranges *ranges = collector->ranges;

	if (ranges->list.count >= MAX_RANGES || work_step(&collector->index->work))
		return FILE_TOO_LARGE;
	ranges->has_discarded |= start <= 1 && end;
	if (start <= 1 || start >= end)
		return 0;
	collector->range.start = start;
	collector->range.end = end;
	return vec_push(&ranges->list, collector->range);
}

static int add_ranges(struct collector *collector, Dwarf_Die *entry, u32 number)
{
	Dwarf_Addr base, start, end;
	int status = 0;

	collector->range = (struct range){ .entry = dwarf_dieoffset(entry), .number = number };
	if (collector->split)
		return split_unit_ranges(collector->split, entry, add_range, collector);
	for (ptrdiff_t at = 0; !status && (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		status = add_range(collector, start, end);
	return status;
}

/* Of ranges with one start, the first in the file comes last, where a search meets it first. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->entry, a->entry);
}

const struct range *ranges_next(const struct ranges *ranges, u64 address,
				const struct range *previous)
{
	const struct range *items = ranges->list.items;
	size_t low = search_first_not(i, 0, ranges->list.count, items[i].start <= address);

	for (size_t i = previous ? (size_t)(previous - items) : low; i && low - i < MAX_OVERLAP;
	     i--)
		if (address < items[i - 1].end)
			return &items[i - 1];
	return NULL;
}

static int add_unit_ranges(struct collector *collector, const struct aranges *aranges,
			   Dwarf_Die *top, u32 number)
{
	struct cursor list;
	int status = 0;
	u64 start, end;

	if (!aranges_find(aranges, dwarf_dieoffset(top) - dwarf_cuoffset(top), &list))
		return add_ranges(collector, top, number);
	collector->range = (struct range){ .entry = dwarf_dieoffset(top), .number = number };
	while (!status && aranges_next(aranges, &list, &start, &end))
		status = add_range(collector, start, end);
	return status;
}

static int index_units(struct dwarf_index *index)
{
	struct collector collector = { .index = index, .ranges = &index->unit_ranges };
	struct aranges aranges = { 0 };
	int status = aranges_read(&aranges, &index->main), result = 0;
	Dwarf_CU *unit = NULL;
	Dwarf_Die top;
	u8 kind;

	while (!status && !(result = dwarf_get_units(index->main.dwarf, unit, &unit, NULL, &kind,
						     &top, NULL))) {
		u32 number = (u32)index->units.count;

		status = number < MAX_UNITS ? vec_push(&index->units, NULL) : FILE_TOO_LARGE;
		if (!status)
			status = work_step(&index->work);
		/* A unit of types has no code, and its offset may be one in another section. */
		if (!status && top.addr && kind != DW_UT_type)
			status = add_unit_ranges(&collector, &aranges, &top, number);
	}
	aranges_free(&aranges);
	vec_sort(&index->unit_ranges.list, compare_ranges);
	index->memory += index->units.count * UNIT_MEMORY +
			 index->unit_ranges.list.capacity * sizeof(struct range);
	return !status && result < 0 && !index->unit_ranges.list.count ? FILE_DAMAGED : status;
}

int dwarf_index_open(struct dwarf_index *index, int fd, const struct file_finder *finder)
{
	int status = dwarf_file_open(&index->main, fd);

	index->tree.work = &index->work;
	index->splits = (struct split_source){ .main = &index->main,
					       .finder = finder,
					       .work = &index->work };
	if (!status)
		status = dwarf_shared_open(&index->shared, &index->main, finder);
	dwarf_index_start(index);
	return status == -ENODATA ? FILE_DAMAGED : status ?: index_units(index);
}

static void unit_free(struct unit *unit)
{
	if (!unit)
		return;
	split_unit_free(unit->split);
	vec_free(&unit->functions.list);
	line_table_free(&unit->lines);
	vec_free(&unit->files.list);
	map_free(&unit->copies);
	free(unit);
}

void dwarf_index_close(struct dwarf_index *index)
{
	vec_for_each(unit, &index->units)
		unit_free(*unit);
	vec_free(&index->units);
	vec_free(&index->unit_ranges.list);
	line_table_free(&index->all_starts);
	entry_tree_free(&index->tree);
	dwarf_file_close(&index->splits.package);
	dwarf_file_close(&index->main);
	dwarf_shared_close(&index->shared);
}

size_t dwarf_index_memory(const struct dwarf_index *index)
{
	return index->memory + index->main.memory + index->shared.file.memory +
	       index->splits.memory + entry_tree_memory(&index->tree) +
	       line_table_memory(&index->all_starts);
}

/* Whether entries of the `wanted` kind can lie below one of this kind. */
static bool may_contain(int tag, int wanted)
{
	switch (tag) {
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_inlined_subroutine:
		return true;
	case DW_TAG_subprogram:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return wanted == DW_TAG_subprogram;
	default:
		return false;
	}
}

/* Adds the ranges of all entries of one kind below `top`, each with its depth. */
static int collect(struct dwarf_index *index, struct unit *unit, Dwarf_Die *top, int wanted,
		   struct ranges *ranges)
{
	struct collector collector = { .index = index, .split = unit->split, .ranges = ranges };
	Dwarf_Die path[MAX_TREE_DEPTH];
	size_t depth = !dwarf_child(top, path);
	int status = 0;

	while (depth && !status) {
		Dwarf_Die *entry = &path[depth - 1];
		int tag = dwarf_tag(entry);

		status = work_step(&index->work);
		if (!status && tag == wanted)
			status = add_ranges(&collector, entry, (u32)depth);
		if (depth < MAX_TREE_DEPTH && may_contain(tag, wanted) &&
		    !dwarf_child(entry, entry + 1)) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]))
			depth--;
	}
	return status;
}

int dwarf_index_calls(struct dwarf_index *index, struct unit *unit, Dwarf_Die *function,
		      struct ranges *calls)
{
	return collect(index, unit, function, DW_TAG_inlined_subroutine, calls);
}

static int read_lines(struct dwarf_index *index, struct unit *unit)
{
	u64 start = entry_offset(&unit->top, DW_AT_stmt_list, UINT64_MAX), next = start;
	int status = line_table_read(&unit->lines, &index->main, &next, true, &index->work);

	line_table_sort(&unit->lines);
	status = status ?: line_files_read(&unit->files, &index->main, start, &index->work);
	index->memory += line_table_memory(&unit->lines) +
			 unit->files.list.capacity * sizeof(struct line_file);
	return status;
}

static int parse_unit(struct dwarf_index *index, struct unit *unit)
{
	int status = split_unit_open(&index->splits, &unit->top, &unit->split);

	if (!status)
		status = collect(index, unit, unit_root(unit), DW_TAG_subprogram, &unit->functions);
	vec_sort(&unit->functions.list, compare_ranges);
	index->memory += unit->functions.list.capacity * sizeof(struct range);
	return status ?: read_lines(index, unit);
}

int dwarf_index_unit(struct dwarf_index *index, const struct range *range, struct unit **unit)
{
	*unit = index->units.items[range->number];
	if (*unit)
		return 0;
	*unit = index->units.items[range->number] = calloc(1, sizeof(**unit));
	if (!*unit)
		return -ENOMEM;
	if (!dwarf_offdie(index->main.dwarf, range->entry, &(*unit)->top))
		return FILE_DAMAGED;
	return parse_unit(index, *unit);
}

bool unit_entry(struct unit *unit, const struct range *range, Dwarf_Die *entry)
{
	return dwarf_offdie(dwarf_cu_getdwarf(unit_root(unit)->cu), range->entry, entry);
}

static int index_copies(struct dwarf_index *index, struct unit *unit)
{
	unit->has_copies = true;
	for (size_t i = 0; i < unit->functions.list.count; i++) {
		struct map_entry *copy;
		Dwarf_Die entry;

		if (work_step(&index->work))
			return FILE_TOO_LARGE;
		if (!unit_entry(unit, &unit->functions.list.items[i], &entry))
			continue;
		copy = map_insert(&unit->copies, (uintptr_t)entry_declaration(&entry).addr);
		if (!copy)
			return -ENOMEM;
		copy->value = i;
	}
	index->memory += unit->copies.capacity * sizeof(struct map_entry);
	return 0;
}

int dwarf_index_copy(struct dwarf_index *index, struct unit *unit, Dwarf_Die *declaration,
		     const struct range **copy)
{
	int status = unit->has_copies ? 0 : index_copies(index, unit);
	const struct map_entry *found = map_find(&unit->copies, (uintptr_t)declaration->addr);

	*copy = found ? &unit->functions.list.items[found->value] : NULL;
	return status;
}

static int read_all_starts(struct dwarf_index *index)
{
	int status = 0;

	index->has_all_starts = true;
	for (u64 offset = 0; !status && offset != UINT64_MAX;)
		status = line_table_read(&index->all_starts, &index->main, &offset, false,
					 &index->work);
	line_table_sort(&index->all_starts);
	return status;
}

/*
 * Every linker leaves the lines of a folded function at its new address. gold does the same with
 * its unit's range. lld and mold discard that range, so there the lines of all units have to be
 * read.
 */
int dwarf_index_is_folded(struct dwarf_index *index, struct unit *unit, u64 address, bool *folded)
{
	const struct range *first = ranges_next(&index->unit_ranges, address, NULL);
	const struct line_sequence *sequence;
	int status = 0;

	*folded = line_table_find(&unit->lines, address, &sequence) > 1 ||
		  ranges_next(&index->unit_ranges, address, first);
	if (*folded || !index->unit_ranges.has_discarded)
		return 0;
	if (!index->has_all_starts)
		status = read_all_starts(index);
	*folded = line_table_find(&index->all_starts, address, &sequence) > 1;
	return status;
}
