/* A binary's call frame information, compiled to sorted rows. */
#pragma once

#include "bpf/rows.h"
#include "symbols/binary.h"

struct unwind_table {
	struct unwind_row *rows; /* by offset */
	struct unwind_rule *rules;
	u32 row_count, rule_count;
};

/* Compiles each binary's table once, when it is first asked for. */
struct unwind_cache;

struct unwind_cache *unwind_cache_new(struct binary_store *store, const struct ktally_log *log);
void unwind_cache_free(struct unwind_cache *cache);

/* Valid until the next trim. NULL if the binary has no table, which means frame pointers. */
const struct unwind_table *unwind_cache_get(struct unwind_cache *cache, u64 binary);

/* Drops the tables of forgotten binaries, then the least recently used, down to `budget` bytes. */
void unwind_cache_trim(struct unwind_cache *cache, size_t budget);

struct unwind_source {
	int fd; /* of an ELF file */
	/* May be NULL. Asked only if most code lacks CFI; gives a reader to end, or NULL. */
	Elf *(*read_debug_file)(void *context);
	void *context;
};

/* Gives -ENOEXEC for a file without code, -E2BIG past the limits, or -ENOMEM; and then no rows. */
int unwind_table_compile(const struct unwind_source *source, struct unwind_table *table);
void unwind_table_free(struct unwind_table *table);

/* The last row at or before `offset`, or NULL. */
static inline const struct unwind_row *unwind_row_find(const struct unwind_row *rows, u32 count,
						       u64 offset)
{
	if (!count || offset < rows->offset)
		return NULL;
	for (; count > 1; count -= count / 2)
		if (rows[count / 2].offset <= offset)
			rows += count / 2;
	return rows;
}

/* The rule at a file offset. `table` may be NULL. */
static inline struct unwind_rule unwind_table_rule(const struct unwind_table *table, u64 offset)
{
	const struct unwind_row *row =
		table ? unwind_row_find(table->rows, table->row_count, offset) : NULL;

	return row ? table->rules[row->rule] : FRAME_POINTER_RULE;
}
