/* What the two forms of a report share. */
#pragma once

#include <stdio.h>

#include "analysis/noise.h"
#include "code/listing.h"
#include "formats/report_options.h"

struct report {
	const struct report_options *options;
	struct selection *selection;
	struct table table;
	struct table callers, callees; /* of the one function in `table` */
	struct listing listing;	       /* of that function too */
	const char *type, *unit;
	bool has_noise;
	struct noise noise;
};

/* In a comparison by rate, an amount for each second. The base is scaled to the same duration. */
static inline double report_per_second(const struct report *report, s64 amount)
{
	return (double)amount * 1e9 /
	       (double)profile_header(report->selection->own.profile)->duration_ns;
}

static inline size_t report_row_count(const struct report *report, const struct table *table)
{
	size_t most = report->options->max_rows;

	return most && most < table->rows.count ? most : table->rows.count;
}

/* Each gives 0 or -ENOMEM. */
int report_write_text(const struct report *report, FILE *out);
int report_write_json(const struct report *report, FILE *out);
