/* What the two forms of a report share. */
#pragma once

#include "formats/report.h"
#include "profile/table.h"

struct report {
	const struct report_options *options;
	struct selection *selection;
	struct table table;
	struct table callers, callees; /* of the one function in `table` */
	const char *type, *unit;
};

static inline size_t report_row_count(const struct report *report, const struct table *table)
{
	size_t most = report->options->max_rows;

	return most && most < table->rows.count ? most : table->rows.count;
}

/* Each gives 0 or -ENOMEM. */
int report_write_text(const struct report *report, FILE *out);
int report_write_json(const struct report *report, FILE *out);
