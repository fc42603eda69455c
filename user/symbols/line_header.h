/* The header of a line program: how to run it, and the files that its rows refer to. */
#pragma once

#include "symbols/dwarf_file.h"
#include "symbols/work_limit.h"

struct line_header {
	const struct dwarf_file *file;
	struct cursor code, operand_counts;
	struct cursor lists; /* of folders and files */
	u32 version, offset_size;
	u8 instruction_size, line_range, opcode_base;
	s8 line_base;
};

/* Each points into the DWARF file, and may be NULL. */
struct line_file {
	const char *folder, *name;
	const u8 *md5;
};

/* By the index that rows and entries use. Starts as all zeroes. */
struct line_files {
	VEC(struct line_file) list;
};

/* Reads the one at `*offset` in .debug_line, and moves the offset to the next. False if unsound. */
bool line_header_read(struct line_header *header, const struct dwarf_file *file, u64 *offset);

/*
 * Reads the files of the program at `offset`, or none if their list is damaged. libdw would run
 * the whole program for them. Gives 0, -ENOMEM or FILE_TOO_LARGE.
 */
int line_files_read(struct line_files *files, const struct dwarf_file *file, u64 offset,
		    struct work_limit *work);

/* All NULL if there is no such file. */
static inline struct line_file line_files_get(const struct line_files *files, u64 index)
{
	return index < files->list.count ? files->list.items[index] : (struct line_file){ 0 };
}
