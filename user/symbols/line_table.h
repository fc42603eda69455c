/*
 * A unit's table from addresses to lines, kept as the sequences in which it is stored. Functions
 * that the linker has folded into one leave several sequences at the same addresses. libdw merges
 * those, after which nobody can tell which function a row belongs to.
 */
#pragma once

#include "symbols/line_header.h"

struct line_row {
	u64 address;
	u32 file, line;	   /* the file is an index, for line_files_get() */
	u32 discriminator; /* tells apart the blocks of one line */
};

struct line_sequence {
	u64 start, end;
	u32 first, count; /* its rows */
};

/* Starts as all zeroes. */
struct line_table {
	VEC(struct line_row) rows;
	VEC(struct line_sequence) sequences;
};

/*
 * Adds the sequences of the program at `*offset` in .debug_line, as far as it is sound, and moves
 * the offset to the next program. Gives 0, -ENOMEM or FILE_TOO_LARGE.
 */
int line_table_read(struct line_table *table, const struct dwarf_file *file, u64 *offset,
		    bool with_rows, struct work_limit *work);
/* Must be called between reading and searching. */
void line_table_sort(struct line_table *table);

/* The sequences that cover an address: sets the first, and gives their number. */
size_t line_table_find(const struct line_table *table, u64 address,
		       const struct line_sequence **first);
/* The row for an address that the sequence covers. */
const struct line_row *line_table_row(const struct line_table *table,
				      const struct line_sequence *sequence, u64 address);

size_t line_table_memory(const struct line_table *table);
void line_table_free(struct line_table *table);
