#include "symbols/dwarf_lines.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_file.h"
#include "symbols/file.h"

#define MAX_TREE_DEPTH 256
#define MAX_RANGES (4 << 20)
#define MAX_UNITS (1 << 19)
/* How many ranges may start between an address and the start of the one that covers it. */
#define MAX_OVERLAP 64
/* What libdw keeps for each, roughly. */
#define UNIT_MEMORY 1024
#define ROW_MEMORY 64
/* The CPU time that opening, or one question, may take: this, and more for each byte of DWARF. */
#define BASE_ALLOWANCE_NS (2 * NS_PER_SEC)
#define ALLOWANCE_NS_PER_BYTE 100
#define STEPS_PER_CLOCK_READ 256

struct range {
	u64 start, end;
	Dwarf_Off die;
	u32 number; /* a unit's index, or an inlined call's depth */
};

struct ranges {
	VEC(struct range) list;
	/* The linker moves the code that it discards to address 0, where it may cover real code. */
	u64 discarded_end;
};

struct unit {
	bool indexed;
	struct ranges functions;
};

struct dwarf_lines {
	struct dwarf_file main, shared;
	struct ranges unit_ranges;
	VEC(struct unit) units;
	size_t memory;

	/* The inlined calls of one function, outer before inner. Questions come in address order.
	 */
	Dwarf_Off function;
	struct ranges calls;

	u64 steps, deadline;
};

static void start_clock(struct dwarf_lines *reader)
{
	reader->steps = reader->deadline = 0;
}

/* Entries can share lists and subtrees, so that a small file holds any amount of work. */
static int take_step(struct dwarf_lines *reader)
{
	u64 now;

	if (++reader->steps % STEPS_PER_CLOCK_READ)
		return 0;
	now = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (!reader->deadline)
		reader->deadline =
			now + BASE_ALLOWANCE_NS + reader->main.memory * ALLOWANCE_NS_PER_BYTE;
	return now > reader->deadline ? FILE_TOO_LARGE : 0;
}

static int add_ranges(struct dwarf_lines *reader, struct ranges *ranges, Dwarf_Die *die, u32 number)
{
	struct range range = { .die = dwarf_dieoffset(die), .number = number };
	Dwarf_Addr base;
	int status = 0;

	for (ptrdiff_t at = 0;
	     !status && (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;) {
		status = ranges->list.count < MAX_RANGES ? take_step(reader) : FILE_TOO_LARGE;
		if (!range.start)
			ranges->discarded_end = MAX_OF(ranges->discarded_end, range.end);
		else if (!status && range.start < range.end)
			status = vec_push(&ranges->list, range);
	}
	return status;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->die, a->die);
}

static const struct range *find_range(const struct ranges *ranges, u64 address)
{
	size_t low = 0, high = ranges->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->list.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i && low - i < MAX_OVERLAP; i--)
		if (address < ranges->list.items[i - 1].end)
			return &ranges->list.items[i - 1];
	return NULL;
}

/* .debug_aranges would be quicker, but Clang and Go write none. */
static int index_units(struct dwarf_lines *reader)
{
	Dwarf_CU *unit = NULL;
	int status = 0, result = 0;
	Dwarf_Die die;

	while (!status && !(result = dwarf_get_units(reader->main.dwarf, unit, &unit, NULL, NULL,
						     &die, NULL))) {
		u32 index = (u32)reader->units.count;

		status = index < MAX_UNITS ? vec_push(&reader->units, (struct unit){ 0 })
					   : FILE_TOO_LARGE;
		if (!status)
			status = take_step(reader);
		if (!status && die.addr)
			status = add_ranges(reader, &reader->unit_ranges, &die, index);
	}
	vec_sort(&reader->unit_ranges.list, compare_ranges);
	reader->memory += reader->units.count * UNIT_MEMORY +
			  reader->unit_ranges.list.capacity * sizeof(struct range);
	return !status && result < 0 && !reader->unit_ranges.list.count ? FILE_DAMAGED : status;
}

static void open_shared(struct dwarf_lines *reader, struct binary *binary, int root)
{
	int fd = debug_file_open_shared(binary, root, reader->main.shared_path,
					&reader->main.shared_id);

	if (fd >= 0 && !dwarf_file_open(&reader->shared, fd))
		dwarf_setalt(reader->main.dwarf, reader->shared.dwarf);
	file_close(&fd);
}

int dwarf_lines_open(struct binary *binary, int fd, int root, struct dwarf_lines **reader)
{
	int status;

	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return -ENOMEM;
	status = dwarf_file_open(&(*reader)->main, fd);
	if (!status && (*reader)->main.shared_path)
		open_shared(*reader, binary, root);
	if (!status)
		status = index_units(*reader);
	if (status) {
		dwarf_lines_free(*reader);
		*reader = NULL;
	}
	return status;
}

void dwarf_lines_free(struct dwarf_lines *reader)
{
	if (!reader)
		return;
	vec_for_each(unit, &reader->units)
		vec_free(&unit->functions.list);
	vec_free(&reader->units);
	vec_free(&reader->unit_ranges.list);
	vec_free(&reader->calls.list);
	dwarf_file_close(&reader->main);
	dwarf_file_close(&reader->shared);
	free(reader);
}

size_t dwarf_lines_memory(const struct dwarf_lines *reader)
{
	return reader ? reader->memory + reader->main.memory + reader->shared.memory : 0;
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
static int collect(struct dwarf_lines *reader, Dwarf_Die *top, int wanted, struct ranges *ranges)
{
	Dwarf_Die path[MAX_TREE_DEPTH];
	size_t depth = !dwarf_child(top, path);
	int status = 0;

	while (depth && !status) {
		Dwarf_Die *die = &path[depth - 1];
		int tag = dwarf_tag(die);

		status = take_step(reader);
		if (!status && tag == wanted)
			status = add_ranges(reader, ranges, die, (u32)depth);
		if (depth < MAX_TREE_DEPTH && may_contain(tag, wanted) &&
		    !dwarf_child(die, die + 1)) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]))
			depth--;
	}
	return status;
}

static int index_functions(struct dwarf_lines *reader, struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Lines *rows;
	size_t count;
	int status;

	unit->indexed = true;
	status = collect(reader, die, DW_TAG_subprogram, &unit->functions);
	vec_sort(&unit->functions.list, compare_ranges);
	reader->memory += unit->functions.list.capacity * sizeof(struct range);
	if (!status && !dwarf_getsrclines(die, &rows, &count))
		reader->memory += count * ROW_MEMORY;
	return status;
}

static const char *text_attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u32 number_attribute(Dwarf_Die *die, unsigned int name, u32 otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? otherwise
										    : (u32)value;
}

static const char *function_name(Dwarf_Die *die)
{
	const char *name = text_attribute(die, DW_AT_linkage_name);

	if (!name)
		name = text_attribute(die, DW_AT_MIPS_linkage_name);
	/* In C, a linkage name is an internal alias, such as glibc's __GI_strlen. */
	if (!name || (strncmp(name, "_Z", 2) != 0 && strncmp(name, "_R", 2) != 0))
		name = text_attribute(die, DW_AT_name);
	return name && *name ? name : NULL;
}

static int set_file(Dwarf_Die *unit, const char *file, struct arena *arena,
		    struct source_line *line)
{
	const char *folder = text_attribute(unit, DW_AT_comp_dir);
	char path[MAX_NAME_SIZE];

	line->file = file;
	if (!file || *file == '/' || !folder || !*folder || !strncmp(file, folder, strlen(folder)))
		return 0;
	snprintf(path, sizeof(path), "%s/%s", folder, file);
	line->file = arena_strdup(arena, path);
	return line->file ? 0 : -ENOMEM;
}

/* Moves `line` from inside an inlined call to where it was made. */
static int move_to_call_site(Dwarf_Die *unit, Dwarf_Die *call, struct arena *arena,
			     struct source_line *line)
{
	u32 file = number_attribute(call, DW_AT_call_file, UINT32_MAX);
	Dwarf_Files *files;

	*line = (struct source_line){ .line = number_attribute(call, DW_AT_call_line, 0) };
	if (dwarf_getsrcfiles(unit, &files, NULL))
		return 0;
	return set_file(unit, dwarf_filesrc(files, file, NULL, NULL), arena, line);
}

static int add_inlined_calls(struct dwarf_lines *reader, Dwarf_Die *unit, u64 address,
			     struct arena *arena, struct source_line *line,
			     struct source_lines *lines)
{
	u32 depth = UINT32_MAX;
	int status = 0;
	Dwarf_Die die;

	for (size_t i = reader->calls.list.count; i-- && !status;) {
		const struct range *call = &reader->calls.list.items[i];

		if (address < call->start || address >= call->end || call->number >= depth ||
		    !dwarf_offdie(reader->main.dwarf, call->die, &die))
			continue;
		depth = call->number;
		line->system_name = function_name(&die);
		line->start_line = number_attribute(&die, DW_AT_decl_line, 0);
		if (line->system_name)
			source_lines_add(lines, *line);
		status = move_to_call_site(unit, &die, arena, line);
	}
	return status;
}

static int add_function(struct dwarf_lines *reader, Dwarf_Die *unit, Dwarf_Off function,
			u64 address, struct arena *arena, struct source_line *line,
			struct source_lines *lines)
{
	Dwarf_Die die;
	int status = 0;

	if (!dwarf_offdie(reader->main.dwarf, function, &die))
		return 0;
	if (reader->function != function) {
		reader->function = function;
		reader->calls.list.count = 0;
		status = collect(reader, &die, DW_TAG_inlined_subroutine, &reader->calls);
	}
	if (!status)
		status = add_inlined_calls(reader, unit, address, arena, line, lines);
	line->system_name = function_name(&die);
	line->start_line = number_attribute(&die, DW_AT_decl_line, 0);
	return status;
}

int dwarf_lines_find(struct dwarf_lines *reader, u64 address, struct arena *arena,
		     struct source_lines *lines)
{
	const struct range *range = find_range(&reader->unit_ranges, address);
	struct source_line line = { 0 };
	int status = 0, number;
	struct unit *unit;
	Dwarf_Line *row;
	Dwarf_Die die;

	if (!range || !dwarf_offdie(reader->main.dwarf, range->die, &die))
		return 0;
	start_clock(reader);
	unit = &reader->units.items[range->number];
	if (!unit->indexed)
		status = index_functions(reader, unit, &die);
	if (status)
		return status;
	row = address < unit->functions.discarded_end ? NULL : dwarf_getsrc_die(&die, address);
	if (row && !dwarf_lineno(row, &number)) {
		line.line = (u32)number;
		status = set_file(&die, dwarf_linesrc(row, NULL, NULL), arena, &line);
	}
	range = find_range(&unit->functions, address);
	if (range && !status)
		status = add_function(reader, &die, range->die, address, arena, &line, lines);
	source_lines_add(lines, line);
	return status;
}
