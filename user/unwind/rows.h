/* A binary's unwind table: sorted rows, each with the rule for a stretch of its code. */
#pragma once

#include <stdlib.h>

#include "base/util.h"
#include "bpf/rows.h"

#define ROOT_RULE ((struct unwind_rule){ .kind = RULE_ROOT })
#define STOP_RULE ((struct unwind_rule){ .kind = RULE_STOP })
/* For the code that the function of a coroutine returns to. */
#define CONTEXT_ROOT_RULE                                                                          \
	((struct unwind_rule){ .kind = RULE_ROOT, .flags = RULE_ENTERED_BY_RETURN })

struct unwind_table {
	struct unwind_row *rows; /* by offset; the first is at 0 */
	struct unwind_rule *rules;
	u32 row_count, rule_count;
};

static inline void unwind_table_free(struct unwind_table *table)
{
	free(table->rows);
	free(table->rules);
	*table = (struct unwind_table){ 0 };
}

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

/* The rule at a file offset. */
static inline struct unwind_rule unwind_table_rule(const struct unwind_table *table, u64 offset)
{
	const struct unwind_row *row = unwind_row_find(table->rows, table->row_count, offset);

	return row ? table->rules[row->rule] : STOP_RULE;
}
