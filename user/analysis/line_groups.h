/* Sorts calls into groups by their line of source, or by their file. */
#pragma once

#include "analysis/calls.h"
#include "base/intern.h"
#include "base/map.h"

/* Set the first four members, and leave the rest as zeroes. */
struct line_groups {
	const struct calls *calls;
	const struct profile *profile;
	struct intern *names; /* gets the groups' names, whose ids stand for the groups */
	bool by_file;
	struct map ids[2]; /* of calls with a file, and without */
};

/*
 * A group is called FILE:LINE, or FILE. Code without a file stays apart by its function or its
 * binary, as in "??:0 in memcpy" and "?? in libc.so.6". Returns 0 or -ENOMEM.
 */
int line_groups_find(struct line_groups *groups, const struct call *call, u32 *id);
void line_groups_free(struct line_groups *groups);
