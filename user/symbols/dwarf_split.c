#include "symbols/dwarf_split.h"

#include <stdio.h>

/* What libdw keeps for each open file, roughly. */
#define VIEW_MEMORY 16384
/* Many skeletons can lead to one large file, so the limit is for all of them together. */
#define MAX_SPLIT_MEMORY (UINT64_C(2) << 30)
#define MAX_PACKAGE_COLUMNS 16

/* DWARF 5 has the id in a unit's header, and the GNU extension of DWARF 4 in an attribute. */
static bool read_id(Dwarf_Die *top, u64 *id)
{
	Dwarf_Attribute attribute;
	u8 type;

	if (dwarf_attr(top, DW_AT_GNU_dwo_id, &attribute))
		return !dwarf_formudata(&attribute, id);
	return !dwarf_cu_info(top->cu, NULL, &type, NULL, NULL, id, NULL, NULL) &&
	       (type == DW_UT_skeleton || type == DW_UT_split_compile);
}

/* Gives -ENOENT if no unit in these sections has the id. */
static int open_view(struct split_source *source, struct split_unit *unit,
		     const struct cursor *sections, u64 wanted)
{
	int status = dwarf_view_open(&unit->view, sections, source->main->is_big_endian);
	Dwarf_CU *at = NULL;
	u64 id;

	while (!status &&
	       !dwarf_get_units(unit->view.dwarf, at, &at, NULL, NULL, &unit->top, NULL)) {
		if (unit->top.addr && read_id(&unit->top, &id) && id == wanted) {
			unit->lists = sections[SECTION_RNGLISTS];
			return 0;
		}
		status = work_step(source->work);
	}
	dwarf_view_close(&unit->view);
	return status && status != FILE_DAMAGED ? status : work_step(source->work) ?: -ENOENT;
}

static u64 read_at(const struct dwarf_file *file, struct cursor table, u64 index, u32 size)
{
	table = cursor_from(table, index < UINT64_MAX / size ? index * size : UINT64_MAX);
	return dwarf_file_number(file, &table, size);
}

/* The section that a column of a package's index stands for. */
static enum dwarf_section column_section(u64 column, bool is_gnu)
{
	switch (column) {
	case DW_SECT_INFO:
		return SECTION_INFO;
	case DW_SECT_ABBREV:
		return SECTION_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return SECTION_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return is_gnu ? SECTION_COUNT : SECTION_RNGLISTS;
	default:
		return SECTION_COUNT;
	}
}

/* The index is a hash table from ids to rows. A row gives the unit's part of each section. */
static bool find_in_package(struct split_source *source, u64 id, struct cursor parts[SECTION_COUNT])
{
	const struct dwarf_file *file = &source->package;
	struct cursor index = file->sections[SECTION_CU_INDEX], ids, rows, offsets;
	bool is_gnu = dwarf_file_number(file, &index, 4) == 2;
	u64 columns = dwarf_file_number(file, &index, 4),
	    units = dwarf_file_number(file, &index, 4);
	u64 slots = dwarf_file_number(file, &index, 4), slot = id, row = 0;

	ids = cursor_take(&index, slots * sizeof(u64));
	rows = cursor_take(&index, slots * sizeof(u32));
	offsets = cursor_take(&index, (units + 1) * columns * sizeof(u32));
	if (index.failed || columns > MAX_PACKAGE_COLUMNS)
		return false;
	for (u64 tried = 0;; tried++, slot += id >> 32 | 1) {
		slot &= slots - 1;
		row = read_at(file, rows, slot, sizeof(u32));
		if (tried == slots || !row || row > units || work_step(source->work))
			return false;
		if (read_at(file, ids, slot, sizeof(u64)) == id)
			break;
	}
	parts[SECTION_STR] = file->sections[SECTION_STR];
	for (u64 i = 0; i < columns; i++) {
		enum dwarf_section kind = column_section(read_at(file, offsets, i, 4), is_gnu);
		struct cursor part;

		if (kind == SECTION_COUNT)
			continue;
		part = cursor_from(file->sections[kind],
				   read_at(file, offsets, row * columns + i, 4));
		parts[kind] = cursor_take(&part, read_at(file, index, (row - 1) * columns + i, 4));
	}
	return true;
}

static int open_packaged(struct split_source *source, struct split_unit *unit, u64 id)
{
	struct cursor parts[SECTION_COUNT];

	for (enum dwarf_section kind = 0; kind < SECTION_COUNT; kind++)
		parts[kind] = cursor_empty();
	return source->package.elf && find_in_package(source, id, parts)
		       ? open_view(source, unit, parts, id)
		       : -ENOENT;
}

/*
 * A package has no id of its own. The first one that holds the unit is kept; failing that, the last
 * one offered is, since it may hold other units.
 */
static int seek_package(struct split_source *source, struct split_unit *unit, u64 id)
{
	struct file_query query = { .kind = FILE_KIND_PACKAGE };
	int fd, status = -ENOENT;

	source->package_was_sought = true;
	while (status == -ENOENT &&
	       (fd = source->finder->open_next(source->finder->context, &query)) >= 0) {
		dwarf_file_close(&source->package);
		status = dwarf_file_open_split(&source->package, fd);
		file_close(&fd);
		if (status)
			dwarf_file_close(&source->package);
		if (status != -ENOMEM)
			status = open_packaged(source, unit, id);
	}
	source->memory += source->package.memory;
	return status;
}

static int open_in_file(struct split_source *source, struct split_unit *unit, int fd, u64 id)
{
	int status = dwarf_file_open_split(&unit->file, fd);

	if (status)
		return status == -ENOMEM ? status : -ENOENT;
	vec_for_each(info, &unit->file.infos) {
		unit->file.sections[SECTION_INFO] = *info;
		status = open_view(source, unit, unit->file.sections, id);
		if (status != -ENOENT)
			return status;
	}
	return -ENOENT;
}

static int seek_file(struct split_source *source, struct split_unit *unit, Dwarf_Die *skeleton,
		     const char *name, u64 id)
{
	struct file_query query = { .kind = FILE_KIND_SPLIT };
	const char *folder = entry_text(skeleton, DW_AT_comp_dir);
	int fd, status = -ENOENT;

	snprintf(query.name, sizeof(query.name), "%s", name);
	snprintf(query.folder, sizeof(query.folder), "%s", folder ?: "");
	while (status == -ENOENT &&
	       (fd = source->finder->open_next(source->finder->context, &query)) >= 0) {
		status = open_in_file(source, unit, fd, id);
		file_close(&fd);
		/* A wrong file counts too, so that it cannot be loaded for each of many units. */
		source->loaded += unit->file.memory;
		if (status)
			dwarf_file_close(&unit->file);
	}
	return status;
}

static int read_bases(struct split_unit *unit, Dwarf_Die *skeleton)
{
	const struct cursor *sections = unit->main->sections;

	if (dwarf_cu_info(unit->top.cu, &unit->version, NULL, NULL, NULL, NULL, &unit->address_size,
			  &unit->offset_size) ||
	    (unit->address_size != sizeof(u32) && unit->address_size != sizeof(u64)))
		return -ENOENT;
	if (dwarf_lowpc(skeleton, &unit->base))
		unit->base = 0;
	unit->addresses = cursor_from(sections[SECTION_ADDR],
				      entry_offset(skeleton, DW_AT_addr_base,
						   entry_offset(skeleton, DW_AT_GNU_addr_base, 0)));
	if (unit->version < 5)
		unit->lists = cursor_from(sections[SECTION_RANGES],
					  entry_offset(skeleton, DW_AT_GNU_ranges_base, 0));
	return 0;
}

int split_unit_open(struct split_source *source, Dwarf_Die *skeleton, struct split_unit **unit)
{
	const char *name =
		entry_text(skeleton, DW_AT_dwo_name) ?: entry_text(skeleton, DW_AT_GNU_dwo_name);
	int status;
	u64 id;

	*unit = NULL;
	if (!name || !read_id(skeleton, &id) || source->loaded > MAX_SPLIT_MEMORY)
		return 0;
	*unit = calloc(1, sizeof(**unit));
	if (!*unit)
		return -ENOMEM;
	(*unit)->main = source->main;
	status = source->package_was_sought ? open_packaged(source, *unit, id)
					    : seek_package(source, *unit, id);
	if (status == -ENOENT)
		status = seek_file(source, *unit, skeleton, name, id);
	if (!status)
		status = read_bases(*unit, skeleton);
	if (!status) {
		source->memory += (*unit)->file.memory + VIEW_MEMORY;
		source->loaded += VIEW_MEMORY;
		return 0;
	}
	split_unit_free(*unit);
	*unit = NULL;
	return status == -ENOENT ? 0 : status;
}

void split_unit_free(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_view_close(&unit->view);
	dwarf_file_close(&unit->file);
	free(unit);
}

/* An index past the end gives 0, which is also the address of discarded code. */
static u64 address_at(const struct split_unit *unit, u64 index)
{
	return read_at(unit->main, unit->addresses, index, unit->address_size);
}

static u64 read_address(const struct split_unit *unit, struct cursor *list)
{
	return dwarf_file_number(unit->main, list, unit->address_size);
}

struct list_reader {
	struct cursor list;
	u64 base, start, end;
};

/* These read one item. One that only sets the base leaves an empty range. False at the end. */
static bool read_item_4(const struct split_unit *unit, struct list_reader *reader)
{
	u64 start = read_address(unit, &reader->list), end = read_address(unit, &reader->list);

	if (start == UINT64_MAX >> (64 - 8 * unit->address_size)) {
		reader->base = end;
		return true;
	}
	reader->start = reader->base + start;
	reader->end = reader->base + end;
	return start || end;
}

static bool read_item_5(const struct split_unit *unit, struct list_reader *reader)
{
	struct cursor *list = &reader->list;
	u8 kind = cursor_byte(list);

	switch (kind) {
	case DW_RLE_base_addressx:
		reader->base = address_at(unit, cursor_uleb(list));
		return true;
	case DW_RLE_base_address:
		reader->base = read_address(unit, list);
		return true;
	case DW_RLE_offset_pair:
		reader->start = reader->base + cursor_uleb(list);
		reader->end = reader->base + cursor_uleb(list);
		return true;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		reader->start = address_at(unit, cursor_uleb(list));
		reader->end = kind == DW_RLE_startx_endx ? address_at(unit, cursor_uleb(list))
							 : reader->start + cursor_uleb(list);
		return true;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		reader->start = read_address(unit, list);
		reader->end = kind == DW_RLE_start_end ? read_address(unit, list)
						       : reader->start + cursor_uleb(list);
		return true;
	default:
		return false;
	}
}

static struct cursor find_list(const struct split_unit *unit, Dwarf_Attribute *attribute)
{
	/* The table of offsets follows a header: a length, and 8 more bytes. */
	struct cursor table = cursor_from(unit->lists, unit->offset_size == 8 ? 20 : 12);
	u64 value = attribute_offset(attribute, UINT64_MAX);

	if (attribute->form != DW_FORM_rnglistx)
		return cursor_from(unit->lists, value);
	return cursor_from(table,
			   read_at(unit->main, table, value, unit->offset_size) ?: UINT64_MAX);
}

static bool is_address_index(const Dwarf_Attribute *attribute)
{
	return attribute->form == DW_FORM_addrx || attribute->form == DW_FORM_GNU_addr_index ||
	       (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4);
}

int split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry,
		      int (*add)(void *context, u64 start, u64 end), void *context)
{
	struct list_reader reader = { .base = unit->base };
	Dwarf_Attribute low, high;
	int status = 0;

	if (dwarf_attr(entry, DW_AT_low_pc, &low) && is_address_index(&low) &&
	    dwarf_attr(entry, DW_AT_high_pc, &high)) {
		u64 start = address_at(unit, attribute_offset(&low, UINT64_MAX));
		u64 end = attribute_offset(&high, 0);

		return add(context, start,
			   is_address_index(&high) ? address_at(unit, end) : start + end);
	}
	if (!dwarf_attr(entry, DW_AT_ranges, &low))
		return 0;
	reader.list = find_list(unit, &low);
	while (!status && (unit->version < 5 ? read_item_4 : read_item_5)(unit, &reader) &&
	       !reader.list.failed) {
		status = add(context, reader.start, reader.end);
		reader.start = reader.end = 0;
	}
	return status;
}
