#include "symbols/line_header.h"

#include <dwarf.h>
#include <string.h>

#include "symbols/source_line.h"

#define MAX_FILES (1 << 20)

bool line_header_read(struct line_header *header, const struct dwarf_file *file, u64 *offset)
{
	struct cursor rest = cursor_from(file->sections[SECTION_LINE], *offset), fields;
	u64 size = dwarf_file_number(file, &rest, 4), version;
	u32 offset_size = size == UINT32_MAX ? 8 : 4;

	if (offset_size == 8)
		size = dwarf_file_number(file, &rest, 8);
	header->code = cursor_take(&rest, size);
	*offset = rest.failed ? UINT64_MAX : (u64)(rest.at - file->sections[SECTION_LINE].at);
	version = dwarf_file_number(file, &header->code, 2);
	cursor_take(&header->code, version >= 5 ? 2 : 0); /* sizes of addresses and selectors */
	fields = cursor_take(&header->code, dwarf_file_number(file, &header->code, offset_size));
	header->instruction_size = cursor_byte(&fields);
	cursor_take(&fields, version >= 4 ? 2 : 1); /* operations per instruction, and is_stmt */
	header->line_base = (s8)cursor_byte(&fields);
	header->line_range = cursor_byte(&fields);
	header->opcode_base = cursor_byte(&fields);
	header->operand_counts = cursor_take(&fields, (u64)header->opcode_base - 1);
	header->file = file;
	header->lists = fields;
	header->version = (u32)version;
	header->offset_size = offset_size;
	return version >= 2 && version <= 5 && !fields.failed && header->line_range;
}

/* NULL unless the text ends within the bytes. */
static const char *take_text(struct cursor *bytes)
{
	size_t size = strnlen((const char *)bytes->at, (size_t)(bytes->end - bytes->at));
	const char *text = (const char *)cursor_take(bytes, size + 1).at;

	return bytes->failed ? NULL : text;
}

static const char *take_shared_text(struct line_header *header, enum dwarf_section section)
{
	u64 offset = dwarf_file_number(header->file, &header->lists, header->offset_size);
	struct cursor bytes = cursor_from(header->file->sections[section], offset);

	/* Searching the rest of the section for each file would take time without bound. */
	bytes.end = bytes.at + MIN_OF(bytes.end - bytes.at, MAX_NAME_SIZE);
	return take_text(&bytes);
}

/* One field of a folder or a file. What its form does not give is 0. */
struct field {
	const char *text;
	const u8 *md5;
	u64 number;
};

/* A form that is not known fails the lists. */
static struct field take_field(struct line_header *header, u64 form)
{
	struct cursor *lists = &header->lists;

	switch (form) {
	case DW_FORM_string:
		return (struct field){ .text = take_text(lists) };
	case DW_FORM_strp:
		return (struct field){ .text = take_shared_text(header, SECTION_STR) };
	case DW_FORM_line_strp:
		return (struct field){ .text = take_shared_text(header, SECTION_LINE_STR) };
	case DW_FORM_udata:
		return (struct field){ .number = cursor_uleb(lists) };
	case DW_FORM_data1:
		return (struct field){ .number = cursor_byte(lists) };
	case DW_FORM_data2:
		return (struct field){ .number = dwarf_file_number(header->file, lists, 2) };
	case DW_FORM_data4:
		return (struct field){ .number = dwarf_file_number(header->file, lists, 4) };
	case DW_FORM_data8:
		return (struct field){ .number = dwarf_file_number(header->file, lists, 8) };
	case DW_FORM_data16:
		return (struct field){ .md5 = cursor_take(lists, MD5_SIZE).at };
	case DW_FORM_strp_sup:
		cursor_take(lists, header->offset_size);
		break;
	default:
		cursor_take(lists, form == DW_FORM_block ? cursor_uleb(lists) : UINT64_MAX);
	}
	return (struct field){ 0 };
}

static int add_file(struct line_files *files, struct line_file file, struct work_limit *work)
{
	if (files->list.count >= MAX_FILES || work_step(work))
		return FILE_TOO_LARGE;
	return vec_push(&files->list, file);
}

/* In DWARF 5 the folders and the files are lists of one kind, which describe their own fields. */
static int read_list(struct line_header *header, const struct line_files *folders,
		     struct line_files *list, struct work_limit *work)
{
	struct cursor *lists = &header->lists;
	u8 field_count = cursor_byte(lists);
	struct cursor format = *lists;
	int status = 0;

	for (u32 i = 0; i < 2U * field_count; i++)
		cursor_uleb(lists);
	for (u64 left = cursor_uleb(lists); left && field_count && !lists->failed && !status;
	     left--) {
		struct line_file entry = { 0 };
		struct cursor fields = format;

		for (u32 i = 0; i < field_count; i++) {
			u64 content = cursor_uleb(&fields);
			struct field field = take_field(header, cursor_uleb(&fields));

			if (content == DW_LNCT_path)
				entry.name = field.text;
			else if (content == DW_LNCT_directory_index)
				entry.folder = line_files_get(folders, field.number).name;
			else if (content == DW_LNCT_MD5)
				entry.md5 = field.md5;
		}
		status = add_file(list, entry, work);
	}
	return status;
}

/* Before that, each list ends with an empty name, and counts from 1. */
static int read_old_list(struct cursor *lists, const struct line_files *folders,
			 struct line_files *list, struct work_limit *work)
{
	int status = add_file(list, (struct line_file){ 0 }, work);

	for (const char *name; !status && (name = take_text(lists)) && *name;) {
		struct line_file entry = { .name = name };

		if (list != folders) {
			entry.folder = line_files_get(folders, cursor_uleb(lists)).name;
			cursor_uleb(lists); /* its time */
			cursor_uleb(lists); /* its size */
		}
		status = add_file(list, entry, work);
	}
	return status;
}

int line_files_read(struct line_files *files, const struct dwarf_file *file, u64 offset,
		    struct work_limit *work)
{
	struct line_files folders = { 0 };
	struct line_header header;
	int status;

	if (!line_header_read(&header, file, &offset))
		return 0;
	if (header.version >= 5)
		status = read_list(&header, &folders, &folders, work)
				 ?: read_list(&header, &folders, files, work);
	else
		status = read_old_list(&header.lists, &folders, &folders, work)
				 ?: read_old_list(&header.lists, &folders, files, work);
	vec_free(&folders.list);
	if (status || header.lists.failed)
		vec_free(&files->list);
	return status;
}
