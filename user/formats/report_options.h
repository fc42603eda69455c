/* What a report shows, and in which form. */
#pragma once

#include "analysis/selection.h"

enum report_view {
	REPORT_FUNCTIONS,
	REPORT_GROUPS,
	REPORT_NEIGHBOURS,
	REPORT_TREE,
	REPORT_SOURCE,
	REPORT_DISASSEMBLY,
};

/* With all zeroes, the report lists every function as plain text. */
struct report_options {
	struct selection_options select;
	enum report_view view;
	const char *subject; /* what to group by, or the function to show */
	double min_share;    /* the smallest branch that the tree shows, from 0 to 1 */
	size_t max_rows;     /* of each table; 0 for all */
	size_t width;	     /* in columns; 0 for no limit */
	bool by_total;	     /* sort by total rather than by self */
	bool show_range;     /* give the times of day, as a comparison always does */
	bool json, colour;
	/* For finding source files and binaries. Both may be NULL. */
	const char *symfs;
	const struct ktally_log *log;
};
