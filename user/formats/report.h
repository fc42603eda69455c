/* Tables of costs, as text or JSON. */
#pragma once

#include <stdio.h>

#include "profile/selection.h"

enum report_view {
	REPORT_FUNCTIONS,
	REPORT_GROUPS,
	REPORT_NEIGHBOURS,
	REPORT_TREE,
};

/* All zeroes means every function, in plain text. */
struct report_options {
	struct selection_options select;
	enum report_view view;
	const char *subject; /* what to group by, or the function whose neighbours to show */
	double min_share;    /* of a branch of the tree, from 0 to 1 */
	size_t max_rows;     /* of each table; 0 for all */
	size_t width;	     /* in columns; 0 for no limit */
	bool by_total;	     /* rather than by self */
	bool json, colour;
};

/* `options` may be NULL. Nothing is written if the options do not fit the profile. */
int report_write(const struct profile *profile, const struct report_options *options, FILE *out,
		 struct ktally_error *err);
