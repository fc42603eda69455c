/*
 * Joins the rules of several sources into one table. Each source adds a layer, which fills only
 * the gaps that the layers before it have left. Starts as all zeroes, but for its CPU.
 */
#pragma once

#include "base/intern.h"
#include "base/vec.h"
#include "unwind/cpu.h"
#include "unwind/rows.h"

#define UNWIND_MAX_ROWS (1U << 24)
#define UNWIND_MAX_RULES (1U << 18)

/* The file offsets [start, end). */
struct span {
	u32 start, end;
};

/* Rows that follow each other with no gap. */
struct table_run {
	u32 start, end, first_row, row_count;
};

#define RECENT_BITS 9

struct recent_rule {
	u64 words[2];
	u32 id_plus_one;
};

typedef VEC(struct unwind_row) row_vec;

struct table_builder {
	const struct unwind_cpu *cpu;
	row_vec rows; /* of the finished layers */
	row_vec layer;
	VEC(struct table_run) runs;
	/* The functions whose CFI describes a prologue and no epilogue; see has_coarse_cfi. */
	VEC(struct span) coarse;
	struct intern rules;
	struct recent_rule recent[1 << RECENT_BITS];
	int status; /* the first failure: -ENOMEM, or -E2BIG past a limit */
};

/* Says that `rule` holds for the file offsets [start, end). In an overlap, the lower start wins. */
void table_builder_add(struct table_builder *builder, u32 start, u32 end, struct unwind_rule rule);
void table_builder_end_layer(struct table_builder *builder);
/* Ends a layer that replaces what the earlier ones say, wherever it says anything. */
void table_builder_end_revision(struct table_builder *builder);

/* Gives the CPU's entry rule to the gaps that only align a function, which merges many rows. */
void table_builder_fill_padding(struct table_builder *builder, u32 alignment);

/* Finds the first stretch within [*start, limit) that no finished layer covers. */
bool table_builder_next_gap(const struct table_builder *builder, u32 *start, u32 *end, u32 limit);

/* What the finished layers say, or NULL. */
const struct unwind_rule *table_builder_rule_at(const struct table_builder *builder, u32 offset);

/* The gaps that remain become RULE_STOP. */
int table_builder_finish(struct table_builder *builder, struct unwind_table *table);
void table_builder_free(struct table_builder *builder);
