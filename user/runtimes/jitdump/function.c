#include "runtimes/jitdump/function.h"

#include <unistr.h>

#include "base/search.h"
#include "binaries/file.h"
#include "runtimes/jitdump/format.h"

/* As the name of a row's file, this means that of the row before. */
#define SAME_FILE "\xff"

struct function_row {
	u32 offset; /* from the start of the code */
	u32 line;
	u32 order;
	u32 file; /* an offset into the record */
};

/*
 * Reads the fixed part of a change's record. A later process may have rewritten the file, so the
 * record must still say what the index says.
 */
static bool read_record(const struct dump *dump, int fd, const struct change *change, u8 *record)
{
	bool is_load = change->kind == CHANGE_LOADED;

	return file_read(fd, record, is_load ? LOAD_SIZE : MOVE_SIZE, change->record) &&
	       field_u32(record + RECORD_TYPE, dump->swapped) ==
		       (is_load ? TYPE_LOAD : TYPE_MOVE) &&
	       field_u64(record + (is_load ? LOAD_ADDRESS : MOVE_NEW_ADDRESS), dump->swapped) ==
		       change->start &&
	       (dump->undated || field_u64(record + RECORD_TIME, dump->swapped) <= change->time);
}

/* Follows moves back to where the code was loaded, and reads that record. NULL if it cannot. */
static const struct change *find_load(const struct dump *dump, int fd, const struct change *change,
				      u8 *record)
{
	u64 index = 0;

	for (u32 moves = 0; moves <= FUNCTION_MAX_MOVES; moves++) {
		bool is_load = change->kind == CHANGE_LOADED;
		u64 own_index, origin;

		if (!read_record(dump, fd, change, record))
			break;
		own_index = field_u64(record + (is_load ? LOAD_INDEX : MOVE_INDEX), dump->swapped);
		if (moves && own_index != index)
			break;
		if (is_load)
			return change;
		index = own_index;
		origin = field_u64(record + MOVE_OLD_ADDRESS, dump->swapped);
		change = history_before(&dump->history, origin, change);
		if (!change || change->start != origin || change->kind == CHANGE_MOVED_OUT)
			break;
	}
	return NULL;
}

/* `room` is what the record has for the name and the code. */
static int read_name(struct function *function, int fd, const struct change *load, u32 room)
{
	size_t size = MIN_OF(room, MAX_MANGLED_SIZE - 1);
	char *name = malloc(size + 1);

	if (!name)
		return -ENOMEM;
	name[size] = '\0';
	if (file_read(fd, name, size, (u64)load->record + LOAD_SIZE) && *name &&
	    strlen(name) < room)
		function->name = name;
	else
		free(name);
	return 0;
}

/* Node.js 20 writes stray bytes in place of the names of files. */
static bool is_file_name(const u8 *name, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (name[i] < ' ')
			return false;
	return !u8_check(name, size);
}

static int compare_rows(const void *left, const void *right)
{
	const struct function_row *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->order, b->order);
}

/* Gives FILE_DAMAGED if any row makes no sense, for then none can be trusted. */
static int parse_rows(struct function *function, const struct dump *dump, const struct change *load,
		      u32 size)
{
	const u8 *record = function->lines;
	u64 count = field_u64(record + LINES_COUNT, dump->swapped);
	u64 base = load->start + (dump->seems_shifted && !dump->is_unshifted ? DUMP_LINE_SHIFT : 0);
	u32 at = LINES_SIZE, file = 0;

	for (u32 i = 0; i < count; i++) {
		const u8 *row = record + at, *name, *end;
		u64 offset;

		if (size - at <= ROW_SIZE)
			return FILE_DAMAGED;
		name = row + ROW_SIZE;
		end = memchr(name, '\0', size - at - ROW_SIZE);
		offset = field_u64(row + ROW_ADDRESS, dump->swapped) - base;
		if (!end || offset > load->size)
			return FILE_DAMAGED;
		if (!file || strcmp((const char *)name, SAME_FILE) != 0) {
			if (!is_file_name(name, (size_t)(end - name)))
				return FILE_DAMAGED;
			file = at + ROW_SIZE;
		}
		if (vec_push(&function->rows,
			     (struct function_row){ (u32)offset,
						    field_u32(row + ROW_LINE, dump->swapped), i,
						    file }))
			return -ENOMEM;
		at = (u32)(end + 1 - record);
	}
	vec_sort(&function->rows, compare_rows);
	return 0;
}

static int read_lines(struct function *function, const struct dump *dump, int fd,
		      const struct change *load)
{
	u8 start[LINES_SIZE];
	int status;
	u32 size;

	if (!load->lines || !file_read(fd, start, sizeof(start), load->lines))
		return 0;
	size = field_u32(start + RECORD_OWN_SIZE, dump->swapped);
	if (size < LINES_SIZE || size > FUNCTION_MAX_LINES_SIZE)
		return 0;
	function->lines = malloc(size);
	if (!function->lines)
		return -ENOMEM;
	if (!file_read(fd, function->lines, size, load->lines))
		return 0;
	status = parse_rows(function, dump, load, size);
	if (status)
		function->rows.count = 0;
	return status == -ENOMEM ? status : 0;
}

int function_read(struct function *function, const struct dump *dump, int fd,
		  const struct change *change)
{
	const struct change *load;
	u8 record[MOVE_SIZE];
	u32 size;

	if (function->record == change->record)
		return 0;
	function_free(function);
	function->record = change->record;
	load = find_load(dump, fd, change, record);
	size = load ? field_u32(record + RECORD_OWN_SIZE, dump->swapped) : 0;
	if (size <= LOAD_SIZE)
		return 0;
	if (size - LOAD_SIZE > load->size)
		function->code = (u64)load->record + size - load->size;
	return read_name(function, fd, load, size - LOAD_SIZE)
		       ?: read_lines(function, dump, fd, load);
}

/* Code before the first row has that row's file, so that the function is the same one there. */
void function_set_line(const struct function *function, u64 offset, struct source_line *line)
{
	const struct function_row *row = function->rows.items;

	if (!function->rows.count)
		return;
	row += search_first_not(i, 1, function->rows.count, row[i].offset <= offset) - 1;
	line->file = (const char *)function->lines + row->file;
	line->line = row->offset <= offset && row->line <= INT32_MAX ? row->line : 0;
}

void function_free(struct function *function)
{
	free(function->name);
	free(function->lines);
	vec_free(&function->rows);
	memset(function, 0, sizeof(*function));
}
