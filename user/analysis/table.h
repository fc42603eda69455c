/*
 * The costs of a selection as rows. Functions of one name count as one, and recursion counts once.
 * Rows come largest first; with a base, largest change first. A table starts as all zeroes, and
 * may borrow from the selection.
 */
#pragma once

#include "analysis/selection.h"
#include "base/intern.h"

/* The group for samples that lack the label being grouped by. */
#define NO_GROUP_NAME "[none]"

struct row {
	const char *name;
	/* The file's name without its folder; "" if it is unknown or the row is not a function. */
	const char *binary;
	struct cost self, total; /* the base is scaled already */
	u32 depth;		 /* in a tree */
	bool only_child, last_child;
};

struct table {
	VEC(struct row) rows;
	struct intern text;
	bool has_paths;	    /* the rows' names start with the paths of files */
	bool has_functions; /* the rows are lines, and `binary` holds their function */
};

void table_free(struct table *table);
/* Sorts the rows by total instead of by self. Do not use it on a tree. */
void table_sort_by_total(struct table *table);

int table_of_functions(const struct selection *selection, struct table *table,
		       struct ktally_error *err);

/* `key` is "binary", "process", "thread", "line", "file" or the key of a label. */
int table_of_groups(const struct selection *selection, const char *key, struct table *table,
		    struct ktally_error *err);

/* Finds the one function that has this name or matches this pattern, and gives its name's id. */
int table_of_function(const struct selection *selection, const char *function, struct table *table,
		      u32 *name, struct ktally_error *err);

/*
 * Finds one function in the same way, and its direct callers and
 * callees. The total of each of those is the cost of the stacks in which it is next to that
 * function.
 */
int table_of_neighbours(const struct selection *selection, const char *function,
			struct table *itself, struct table *callers, struct table *callees,
			struct ktally_error *err);

/*
 * Makes the call tree, with each row before its callees. Branches that are smaller than `min_share`
 * of the whole (0 to 1) are left out.
 */
int table_of_tree(const struct selection *selection, double min_share, struct table *table,
		  struct ktally_error *err);

/*
 * Adds the name of a sample's group to `names`: its process, its thread or the value of a label.
 * Returns 0 or -ENOMEM.
 */
int group_of_pick(const struct pick *pick, const char *key, bool by_name_alone,
		  struct intern *names, u32 *id);

/*
 * Used by the tables. Returns the binary of each name, in an array that the caller frees, or NULL.
 */
const char **table_binaries(const struct selection *selection);
/* What rows are sorted by: the size of a cost or, in a comparison, the size of its change. */
static inline s64 cost_weight(struct cost cost)
{
	return llabs(cost.value - cost.base);
}
