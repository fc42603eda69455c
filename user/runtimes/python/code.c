#include "runtimes/python/code.h"

#include <errno.h>
#include <unistr.h>

#include "base/cursor.h"
#include "bpf/runtimes/python/types.h"

#define REPLACEMENT 0xfffd
#define NO_LINE 0

/* The kinds of entry in a table of locations. Those below the first keep the line. */
enum location_kind {
	LOCATION_ONE_LINE = 10, /* this and the next two add 0, 1 and 2 to the line */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

/* Up to 3.9: pairs of a step in the bytecode and a step in the line. */
static s64 line_by_steps(struct cursor table, s64 line, u64 offset)
{
	for (u64 at = 0; table.end - table.at >= 2;) {
		at += cursor_byte(&table);
		if (at > offset)
			break;
		line += (s8)cursor_byte(&table);
	}
	return line;
}

/* 3.10: pairs of a range's length and the step to its line. */
static s64 line_by_ranges(struct cursor table, s64 line, u64 offset)
{
	for (u64 end = 0; table.end - table.at >= 2;) {
		s8 step;

		end += cursor_byte(&table);
		step = (s8)cursor_byte(&table);
		if (step != INT8_MIN)
			line += step;
		if (offset < end)
			return step == INT8_MIN ? NO_LINE : line;
	}
	return NO_LINE;
}

/* Six bits in each byte, the lowest first. The sign is the lowest bit of all. */
static s64 read_line_step(struct cursor *table)
{
	u64 value = 0;
	u8 byte = 0x40;

	for (u32 shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_byte(table);
		value |= (u64)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* From 3.11: only the first byte of an entry has its top bit set. It has the kind and length. */
static s64 line_by_locations(struct cursor table, s64 line, u64 index)
{
	for (u64 end = 0; !cursor_done(&table);) {
		u8 byte = cursor_byte(&table), kind = byte >> 3 & 0xf;

		if (!(byte & 0x80))
			continue;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += read_line_step(&table);
		else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
			line += kind - LOCATION_ONE_LINE;
		end += (byte & 7U) + 1;
		if (index < end)
			return kind == LOCATION_NONE || table.failed ? NO_LINE : line;
	}
	return NO_LINE;
}

u32 python_line(u8 minor, const u8 *table, size_t size, u32 first_line, u32 position)
{
	struct cursor cursor = { table, table + size, false };
	s64 line;

	if (!position)
		line = first_line;
	else if (minor <= 9)
		line = line_by_steps(cursor, first_line, position - 1);
	else if (minor == 10)
		line = line_by_ranges(cursor, first_line, 2 * (u64)(position - 1));
	else
		line = line_by_locations(cursor, first_line, position - 1);
	return line > 0 && line <= INT32_MAX ? (u32)line : NO_LINE;
}

char *python_text(const u8 *data, size_t size, u8 width, struct arena *arena)
{
	struct cursor characters = { data, data + size - size % width, false };
	/* No character takes more than three times its size, not even as a replacement. */
	u8 *text = arena_alloc(arena, 3 * size + 1), *out = text;

	if (!text)
		return NULL;
	while (!cursor_done(&characters)) {
		ucs4_t character = (ucs4_t)cursor_unsigned(&characters, width);
		int written = character ? u8_uctomb(out, character, 4) : -1;

		out += written > 0 ? written : u8_uctomb(out, REPLACEMENT, 4);
	}
	*out = '\0';
	return (char *)text;
}

static bool is_width(u8 width)
{
	return width == 1 || width == 2 || width == 4;
}

int python_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
			 struct source_lines *lines)
{
	struct cursor rest = { code, (const u8 *)code + size, false }, name, file, table;
	struct source_line line = { 0 };
	struct python_code header;

	if (cursor_take(&rest, sizeof(header)).failed)
		return -EBADMSG;
	memcpy(&header, code, sizeof(header));
	name = cursor_take(&rest, header.name_size);
	file = cursor_take(&rest, header.file_size);
	table = cursor_take(&rest, header.lines_size);
	if (rest.failed || !is_width(header.name_width) || !is_width(header.file_width) ||
	    header.name_size < header.name_width)
		return -EBADMSG;

	line.name = python_text(name.at, header.name_size, header.name_width, arena);
	line.system_name = line.name;
	line.file = python_text(file.at, header.file_size, header.file_width, arena);
	if (!line.name || !line.file)
		return -ENOMEM;
	line.start_line = python_line(header.minor, table.at, 0, header.first_line, 0);
	if (!header.lines_left_out)
		line.line = python_line(header.minor, table.at, header.lines_size,
					header.first_line, position);
	lines->items[0] = line;
	lines->count = 1;
	return 0;
}
