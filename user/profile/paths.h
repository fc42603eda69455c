/* Distinct sequences of numbers from root to leaf, with their costs. Starts as all zeroes. */
#pragma once

#include "base/intern.h"
#include "profile/selection.h"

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

/* Adds to the cost of the drafted path, and empties the draft. `id` may be NULL. 0 or -ENOMEM. */
int paths_add(struct paths *paths, struct cost cost, u32 *id);
/* Puts paths with a common start side by side, the shorter first. None may be added afterwards. */
void paths_sort(struct paths *paths);
void paths_free(struct paths *paths);

/* Appends the names of a stack's calls to the draft. 0 or -ENOMEM. */
int paths_draft_names(struct paths *paths, struct calls *calls, u32 stack);
/* All of a selection, as names, sorted. 0 or -ENOMEM. */
int paths_by_name(const struct selection *selection, struct paths *paths);

/* How many steps two paths share at their start. */
u32 path_common_depth(const struct path *a, const struct path *b);
