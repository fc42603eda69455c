/*
 * A set of paths, each with its cost. A path is a stack as a sequence of numbers, from the root to
 * the leaf. The set starts as all zeroes.
 */
#pragma once

#include "analysis/selection.h"
#include "base/intern.h"

struct path {
	const u32 *steps;
	u32 depth;
	u32 id; /* its place in the list before sorting */
	struct cost cost;
};

struct paths {
	VEC(struct path) list;
	struct intern table;
	VEC(u32) draft; /* the steps of the next path to add */
};

/*
 * Adds `cost` to the path in `draft`, and empties the draft. `id` may be NULL. Returns 0 or
 * -ENOMEM.
 */
int paths_add(struct paths *paths, struct cost cost, u32 *id);
/*
 * Sorts the paths so that those with a common start are adjacent, the shorter first. No path may be
 * added afterwards.
 */
void paths_sort(struct paths *paths);
void paths_free(struct paths *paths);

/*
 * Adds all stacks of a selection as paths of names, and sorts them. `steps` gives the step for each
 * name's number; if it is NULL, that number is the step. Returns 0 or -ENOMEM.
 */
int paths_by_name(const struct selection *selection, const u32 *steps, struct paths *paths);

/* How many steps two paths share at their start. */
u32 path_common_depth(const struct path *a, const struct path *b);
