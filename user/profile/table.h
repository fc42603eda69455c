/*
 * The costs of a selection as rows. Functions of one name count as one, and recursion counts once.
 * Rows come largest first; with a base, largest change first. A table starts as all zeroes, and
 * may borrow from the selection.
 */
#pragma once

#include "base/intern.h"
#include "profile/selection.h"

/* The group of the samples that lack what they are grouped by. */
#define NO_GROUP_NAME "[none]"

struct row {
	const char *name;
	const char *binary;	 /* without its folder; "" if unknown or not of a function */
	struct cost self, total; /* the base is scaled already */
	u32 depth;		 /* in a tree */
	bool only_child, last_child;
};

struct table {
	VEC(struct row) rows;
	struct intern text;
};

void table_free(struct table *table);
/* Rather than by self. Not for a tree. */
void table_sort_by_total(struct table *table);

int table_of_functions(const struct selection *selection, struct table *table,
		       struct ktally_error *err);

/* `key` is "binary", "process", "thread" or the key of a label. */
int table_of_groups(const struct selection *selection, const char *key, struct table *table,
		    struct ktally_error *err);

/*
 * The one function that has this name or matches this pattern, and its direct callers and
 * callees. Their totals are what passes between them and it.
 */
int table_of_neighbours(const struct selection *selection, const char *function,
			struct table *itself, struct table *callers, struct table *callees,
			struct ktally_error *err);

/* The call tree, each row before its callees, without branches below a share of all (0 to 1). */
int table_of_tree(const struct selection *selection, double min_share, struct table *table,
		  struct ktally_error *err);

/* Names the process, thread or label value of a sample in `names`. Gives 0 or -ENOMEM. */
int group_of_pick(const struct pick *pick, const char *key, bool by_name_alone,
		  struct intern *names, u32 *id);

/* For the tables' own use: each name's binary, which the caller frees, or NULL. */
const char **table_binaries(const struct selection *selection);
/* How much a cost matters: its size, or with a base that of its change. */
static inline s64 cost_weight(struct cost cost)
{
	return llabs(cost.value - cost.base);
}
