/* The files of one recording. `perf record --threads` leaves one for each buffer, in a folder. */
#pragma once

#include "formats/perf/scanner.h"

struct part {
	struct input *input;
	struct scanner *scanner;
	u64 newest;  /* the greatest time among its records so far */
	u64 settled; /* none of its records still to come is older */
	bool ended;
};

/* Starts as all zeroes. The first part is the file with the header. */
struct parts {
	VEC(struct part) list;
};

/* Borrows `input`. The caller frees the parts, also after a failure. */
int parts_open(struct parts *parts, struct input *input, const struct recording *recording,
	       const struct data_extent *extent, struct ktally_error *err);
void parts_free(struct parts *parts);

/* The part that is furthest behind in time; NULL if all have ended. */
struct part *parts_laggard(const struct parts *parts);

/* Reports the progress through all parts, by way of the first part's callback. */
void parts_report_progress(const struct parts *parts);
