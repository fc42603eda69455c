#include "runtimes/go/pclntab.h"

#include <string.h>

#include "base/search.h"
#include "binaries/file.h"

#define BLOCK_SIZE 4096
#define BLOCK_COUNT 32
#define MAX_STEPS_SIZE (256 << 10)
#define MAX_INLINE_STEPS (2 * MAX_INLINE_DEPTH)

/* Indexes into a function's extra tables, and words of the module's record. */
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define MODULE_TEXT 22
#define MODULE_FIRST_FUNCDATA 38

/* The 32-bit fields of a function's record, after its address. */
enum field {
	FIELD_NAME,
	FIELD_FRAME_SIZES = 3,
	FIELD_FILES,
	FIELD_LINES,
	FIELD_PCDATA_COUNT,
	FIELD_UNIT,
	FIELD_START_LINE, /* since Go 1.20; the flags follow */
	FIELD_COUNT = FIELD_START_LINE + 2,
};

struct gopclntab {
	int fd;
	u64 file_size;
	u32 magic, count;
	u8 quantum;
	u64 text; /* what functions' addresses count from */
	/* Offsets in the file. */
	u64 names, units, files, steps, functions, end;
	/* Added to what a function's slot holds, it gives the offset of its inline tree. */
	u64 funcdata;
	bool has_funcdata;

	u64 tags[BLOCK_COUNT]; /* block number + 1 */
	u8 blocks[BLOCK_COUNT][BLOCK_SIZE];
};

struct inlined_call {
	u32 name, call_site, start_line;
};

static bool read_bytes(struct gopclntab *table, u64 offset, void *buffer, size_t size)
{
	if (offset > table->file_size || size > table->file_size - offset)
		return false;
	for (u8 *out = buffer; size;) {
		u64 block = offset / BLOCK_SIZE, start = block * BLOCK_SIZE;
		size_t slot = block % BLOCK_COUNT, now = MIN_OF(size, start + BLOCK_SIZE - offset);

		if (table->tags[slot] != block + 1) {
			table->tags[slot] = 0;
			if (!file_read(table->fd, table->blocks[slot],
				       MIN_OF(BLOCK_SIZE, table->file_size - start), start))
				return false;
			table->tags[slot] = block + 1;
		}
		memcpy(out, table->blocks[slot] + (offset - start), now);
		out += now;
		offset += now;
		size -= now;
	}
	return true;
}

/* All ones if it cannot be read, which every caller takes for "none". */
static u64 read_number(struct gopclntab *table, u64 offset, size_t size)
{
	u64 value = 0;

	return read_bytes(table, offset, &value, size) ? value : UINT64_MAX;
}

/* A string that starts at `index` in the list [start, end). */
static bool read_string(struct gopclntab *table, u64 start, u64 end, u32 index, char *text)
{
	size_t size = 0;

	if (index >= end - start || (index && read_number(table, start + index - 1, 1)))
		return false;
	while (size < MAX_NAME_SIZE - 1 &&
	       read_bytes(table, start + index + size, text + size, 1) && text[size])
		size++;
	text[size] = '\0';
	return size;
}

static size_t address_size(const struct gopclntab *table)
{
	return table->magic == GO_MAGIC_1_16 ? sizeof(u64) : sizeof(u32);
}

/* The index is a list of pairs: a function's address, and the offset of its record. */
static u64 index_entry(struct gopclntab *table, u64 position)
{
	return read_number(table, table->functions + position * address_size(table),
			   address_size(table));
}

static u64 start_of(struct gopclntab *table, u32 index)
{
	return table->text + index_entry(table, 2 * (u64)index);
}

u32 gopclntab_count(const struct gopclntab *table)
{
	return table->count;
}

bool gopclntab_function(struct gopclntab *table, u32 index, struct go_function *function)
{
	u64 at = table->functions + index_entry(table, 2 * (u64)index + 1) + address_size(table);
	bool has_start_line = table->magic == GO_MAGIC_1_20;
	u32 fields[FIELD_COUNT] = { 0 }, last = FIELD_START_LINE + has_start_line;

	if (index >= table->count || at >= table->end ||
	    !read_bytes(table, at, fields, (last + 1) * sizeof(u32)))
		return false;
	*function = (struct go_function){
		.start = start_of(table, index),
		.end = start_of(table, index + 1),
		.flags = (u8)(fields[last] >> 8) & (GO_TOP_FRAME | GO_WRITES_SP),
		.name = fields[FIELD_NAME],
		.start_line = has_start_line ? fields[FIELD_START_LINE] : 0,
		.unit = fields[FIELD_UNIT],
		.frame_sizes = fields[FIELD_FRAME_SIZES],
		.files = fields[FIELD_FILES],
		.lines = fields[FIELD_LINES],
	};
	at += (last + 1) * sizeof(u32);
	if (fields[FIELD_PCDATA_COUNT] > PCDATA_INLINE_INDEX &&
	    fields[last] >> 24 > FUNCDATA_INLINE_TREE) {
		size_t size = address_size(table);

		function->inline_indexes = (u32)read_number(
			table, at + PCDATA_INLINE_INDEX * sizeof(u32), sizeof(u32));
		at += fields[FIELD_PCDATA_COUNT] * sizeof(u32);
		function->inline_tree_slot =
			(at + size - 1) / size * size + FUNCDATA_INLINE_TREE * size;
	}
	return function->start < function->end;
}

bool gopclntab_name(struct gopclntab *table, const struct go_function *function,
		    char name[MAX_NAME_SIZE])
{
	return read_string(table, table->names, table->units, function->name, name);
}

static struct go_steps steps_at(struct gopclntab *table, const struct go_function *function,
				u32 offset)
{
	u64 next = table->steps + offset;

	return (struct go_steps){
		.start = function->start,
		.end = function->start,
		.value = -1,
		.table = table,
		.next = next,
		.limit = offset ? MIN_OF(table->functions, next + MAX_STEPS_SIZE) : 0,
	};
}

struct go_steps gopclntab_frame_sizes(struct gopclntab *table, const struct go_function *function)
{
	return steps_at(table, function, function->frame_sizes);
}

static bool read_varint(struct go_steps *steps, u32 *value)
{
	u8 byte = 0x80;

	*value = 0;
	for (int shift = 0; byte & 0x80; shift += 7) {
		if (shift > 28 || steps->next >= steps->limit ||
		    !read_bytes(steps->table, steps->next++, &byte, 1))
			return false;
		*value |= (u32)(byte & 0x7f) << shift;
	}
	return true;
}

/* Pairs of a change in value, zigzag-coded, and a length. No change ends all but the first. */
bool go_steps_next(struct go_steps *steps)
{
	bool first = steps->start == steps->end;
	u32 change, length;

	if (!read_varint(steps, &change) || (!change && !first) || !read_varint(steps, &length))
		return false;
	steps->value = (s32)((u32)steps->value + (change >> 1 ^ -(change & 1)));
	steps->start = steps->end;
	steps->end += (u64)length * steps->table->quantum;
	return true;
}

/* -1 if there is none. */
static s32 value_at(struct gopclntab *table, const struct go_function *function, u32 offset,
		    u64 address)
{
	struct go_steps steps = steps_at(table, function, offset);

	while (go_steps_next(&steps))
		if (address < steps.end)
			return steps.value;
	return -1;
}

static bool read_inlined_call(struct gopclntab *table, const struct go_function *function,
			      s32 index, struct inlined_call *call)
{
	u64 tree = table->funcdata +
		   read_number(table, function->inline_tree_slot, address_size(table));
	bool compact = table->magic == GO_MAGIC_1_20;
	size_t size = (compact ? 4 : 5) * sizeof(u32);
	u32 fields[5];

	if (!read_bytes(table, tree + (u64)index * size, fields, size))
		return false;
	*call = compact ? (struct inlined_call){ fields[1], fields[2], fields[3] }
			: (struct inlined_call){ fields[3], fields[4], 0 };
	return call->call_site < function->end - function->start;
}

/* Whether the first few inline trees make sense, were `funcdata` right. */
static bool funcdata_fits(struct gopclntab *table)
{
	char name[MAX_NAME_SIZE];
	struct go_function function;
	struct inlined_call call;
	int checked = 0;

	for (u32 i = 0; i < MIN_OF(table->count, 512) && checked < 16; i++) {
		if (!gopclntab_function(table, i, &function) || !function.inline_indexes)
			continue;
		if (!read_inlined_call(table, &function, 0, &call) ||
		    !read_string(table, table->names, table->units, call.name, name))
			return false;
		checked += call.name != 0;
	}
	return checked;
}

/* The field's place in the module's record moves between releases, while the magic stays. */
static void find_funcdata(struct gopclntab *table, Elf *elf, const u64 *module)
{
	u64 available;

	for (int i = MODULE_FIRST_FUNCDATA; i < GO_MODULE_WORDS && !table->has_funcdata; i++)
		table->has_funcdata =
			elf_file_offset_of(elf, module[i], &table->funcdata, &available) &&
			funcdata_fits(table);
}

/* Before Go 1.18, slots hold addresses, all in one segment. */
static void find_old_funcdata(struct gopclntab *table, Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; i < 16 && !table->has_funcdata && gelf_getphdr(elf, i, &segment); i++) {
		table->funcdata = segment.p_offset - segment.p_vaddr;
		table->has_funcdata = segment.p_type == PT_LOAD && funcdata_fits(table);
	}
}

static int read_header(struct gopclntab *table, const struct go_table_place *place)
{
	u64 words[9];
	u64 *parts[] = { &table->names, &table->units, &table->files, &table->steps,
			 &table->functions };
	const u64 *offsets = words + 4;

	if (!read_bytes(table, place->offset, words, sizeof(words)) ||
	    place->size > table->file_size - place->offset)
		return FILE_DAMAGED;
	table->magic = (u32)words[0];
	table->quantum = (u8)(words[0] >> 48);
	if (words[0] >> 56 != sizeof(u64))
		return -ENOENT;
	if (table->magic == GO_MAGIC_1_16)
		offsets--;
	else if (table->magic == GO_MAGIC_1_18 || table->magic == GO_MAGIC_1_20)
		table->text = words[3];
	else
		return -ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (offsets[i] > place->size || (i && offsets[i] < offsets[i - 1]))
			return FILE_DAMAGED;
		*parts[i] = place->offset + offsets[i];
	}
	table->end = place->offset + place->size;
	table->count = (u32)words[1];
	if (words[1] > MAX_SYMBOLS ||
	    words[1] > (table->end - table->functions) / (2 * address_size(table)))
		return FILE_DAMAGED;
	return 0;
}

static int read_module(struct gopclntab *table, Elf *elf, const struct go_table_place *place)
{
	u64 module[GO_MODULE_WORDS];
	int status;

	if (table->magic == GO_MAGIC_1_16) {
		find_old_funcdata(table, elf);
		return 0;
	}
	status = go_read_module(elf, table->fd, place->address,
				place->address + table->names - place->offset, module);
	if (status == -ENOENT)
		return table->text ? 0 : FILE_DAMAGED;
	if (status)
		return status;
	table->text = module[MODULE_TEXT];
	find_funcdata(table, elf, module);
	return 0;
}

int gopclntab_open_at(Elf *elf, int fd, const struct go_table_place *place,
		      struct gopclntab **table)
{
	struct stat file;
	int status;

	*table = NULL;
	if (fstat(fd, &file))
		return FILE_DAMAGED;
	*table = calloc(1, sizeof(**table));
	if (!*table)
		return -ENOMEM;
	(*table)->fd = fd;
	(*table)->file_size = (u64)file.st_size;
	status = read_header(*table, place);
	if (!status)
		status = read_module(*table, elf, place);
	if (status) {
		gopclntab_free(*table);
		*table = NULL;
	}
	return status;
}

int gopclntab_open(Elf *elf, int fd, struct gopclntab **table)
{
	struct go_table_place place;
	int status = go_find_table(elf, fd, &place);

	*table = NULL;
	return status ? status : gopclntab_open_at(elf, fd, &place, table);
}

void gopclntab_free(struct gopclntab *table)
{
	free(table);
}

static bool find_function(struct gopclntab *table, u64 address, struct go_function *function)
{
	u32 low = (u32)search_first_not(i, 0, table->count, start_of(table, (u32)i) <= address);

	/* A function's own tables end before the padding, or the foreign code, that follows it. */
	return low && gopclntab_function(table, low - 1, function) && address < function->end &&
	       (!function->frame_sizes ||
		value_at(table, function, function->frame_sizes, address) != -1);
}

static int add_position(struct gopclntab *table, const struct go_function *function, u64 address,
			struct arena *arena, struct source_line *line)
{
	s32 file = value_at(table, function, function->files, address);
	s32 number = value_at(table, function, function->lines, address);
	u64 slot = table->units + ((u64)function->unit + (u64)file) * sizeof(u32);
	char path[MAX_NAME_SIZE];

	if (file < 0 || number < 0 || slot >= table->files ||
	    !read_string(table, table->files, table->steps,
			 (u32)read_number(table, slot, sizeof(u32)), path))
		return 0;
	line->line = (u32)number;
	line->file = arena_strdup(arena, path);
	return line->file ? 0 : -ENOMEM;
}

int gopclntab_lines(struct gopclntab *table, u64 address, bool name_only, struct arena *arena,
		    struct source_lines *lines)
{
	struct go_function function;
	char name[MAX_NAME_SIZE];
	s32 index = 0;

	if (!find_function(table, address, &function))
		return 0;
	for (int depth = 0; index >= 0; depth++) {
		struct inlined_call call = { function.name, 0, function.start_line };
		struct source_line line = { 0 };
		bool placed = !name_only;

		index = name_only ? -1
				  : value_at(table, &function, function.inline_indexes, address);
		if (index >= 0 && (!table->has_funcdata || depth == MAX_INLINE_STEPS ||
				   !read_inlined_call(table, &function, index, &call))) {
			/* The position is in some inlined function, but nothing says which. */
			call = (struct inlined_call){ function.name, 0, function.start_line };
			index = -1;
			placed = false;
		}
		if (!read_string(table, table->names, table->units, call.name, name)) {
			lines->count = 0;
			return 0;
		}
		line.system_name = arena_strdup(arena, name);
		line.start_line = name_only ? 0 : call.start_line;
		if (!line.system_name ||
		    (placed && add_position(table, &function, address, arena, &line)))
			return -ENOMEM;
		source_lines_add(lines, line);
		address = function.start + call.call_site;
	}
	return 0;
}
