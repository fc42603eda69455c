#include "formats/report_parts.h"
#include "profile/describe.h"

static int make_tables(struct report *report, struct ktally_error *err)
{
	const struct report_options *options = report->options;
	const struct selection *selection = report->selection;

	switch (options->view) {
	case REPORT_GROUPS:
		return table_of_groups(selection, options->subject, &report->table, err);
	case REPORT_NEIGHBOURS:
		return table_of_neighbours(selection, options->subject, &report->table,
					   &report->callers, &report->callees, err);
	case REPORT_TREE:
		return table_of_tree(selection, options->min_share, &report->table, err);
	default:
		return table_of_functions(selection, &report->table, err);
	}
}

int report_write(const struct profile *profile, const struct report_options *options, FILE *out,
		 struct ktally_error *err)
{
	static const struct report_options defaults;
	struct report report = { .options = options ?: &defaults };
	int status = selection_new(profile, &report.options->select, &report.selection, err);
	struct profile_type type;
	size_t count;

	if (status)
		return status;
	type = profile_types(profile, &count)[report.selection->own.type];
	report.type = profile_string(profile, type.name);
	report.unit = describe_unit(profile, type);
	status = make_tables(&report, err);
	if (report.options->by_total && report.options->view != REPORT_TREE)
		table_sort_by_total(&report.table);
	if (!status && (report.options->json ? report_write_json : report_write_text)(&report, out))
		status = error_no_memory(err);
	table_free(&report.table);
	table_free(&report.callers);
	table_free(&report.callees);
	selection_free(report.selection);
	return status;
}
