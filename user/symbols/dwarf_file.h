/* An ELF file's DWARF, opened so that libdw reads only what is needed and opens nothing itself. */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/vec.h"

enum dwarf_section {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_RNGLISTS,
	SECTION_RANGES,
	SECTION_ADDR,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_TYPES,
	SECTION_CU_INDEX,
	SECTION_SUP,
	SECTION_ARANGES,
	SECTION_COUNT,
};

struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf; /* NULL in a file of split DWARF */
	bool is_big_endian;
	struct cursor sections[SECTION_COUNT]; /* inflated; empty if missing */
	VEC(struct cursor) infos;	       /* a .dwo file may have several .debug_info.dwo */
	struct cursor alt_link;		       /* .gnu_debugaltlink: a path, then a build-id */
	size_t memory;
	VEC(void *) buffers; /* sections that were inflated or copied */
};

/*
 * Gives 0, -ENOENT if there is no DWARF, -ENODATA if its sections were loaded but hold no entries,
 * or another code. The descriptor is needed only now.
 */
int dwarf_file_open(struct dwarf_file *file, int fd);
/* The same for a .dwo or .dwp file. It only loads the sections: see dwarf_split.h. */
int dwarf_file_open_split(struct dwarf_file *file, int fd);

/* Call it after a failure too. */
void dwarf_file_close(struct dwarf_file *file);

/* Reads a number of 1 to 8 bytes in the file's byte order. */
static inline u64 dwarf_file_number(const struct dwarf_file *file, struct cursor *cursor, u32 size)
{
	u64 value = cursor_unsigned(cursor, size);

	return file->is_big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

/* No bytes. It is not NULL, because a cursor does arithmetic on its pointers. */
static inline struct cursor cursor_empty(void)
{
	static const u8 nothing[1];

	return (struct cursor){ nothing, nothing, false };
}

/* What follows `offset` in some bytes; a failed cursor if they are fewer. */
static inline struct cursor cursor_from(struct cursor bytes, u64 offset)
{
	cursor_take(&bytes, offset);
	return bytes;
}
