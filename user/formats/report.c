#include "formats/report.h"

#include "analysis/describe.h"
#include "formats/report_parts.h"

static int make_listing(struct report *report, struct ktally_error *err)
{
	const struct report_options *options = report->options;
	struct listing_options listed = { .symfs = options->symfs, .log = options->log };
	int status;

	if (report->selection->has_base)
		return error_set(
			err, -EINVAL,
			"two profiles may differ in their lines and addresses; show each on "
			"its own, or compare them with --by line");
	status = table_of_function(report->selection, options->subject, &report->table,
				   &listed.function, err);
	if (status)
		return status;
	if (options->view == REPORT_SOURCE)
		status = listing_of_source(report->selection, &listed, &report->listing, err);
	else
		status = listing_of_code(report->selection, &listed, &report->listing, err);
	if (!status && listing_trim(&report->listing, options->max_rows))
		return error_no_memory(err);
	return status;
}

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
	case REPORT_SOURCE:
	case REPORT_DISASSEMBLY:
		return make_listing(report, err);
	default:
		return table_of_functions(selection, &report->table, err);
	}
}

static void find_noise(struct report *report)
{
	report->has_noise = noise_is_known(report->selection);
	if (!report->has_noise)
		return;
	report->noise.selection = report->selection;
	noise_offer(&report->noise, &report->table);
	noise_offer(&report->noise, &report->callers);
	noise_offer(&report->noise, &report->callees);
	noise_settle(&report->noise);
}

int report_write(const struct profile *profile, const struct report_options *options, FILE *out,
		 struct ktally_error *err)
{
	static const struct report_options defaults;
	struct report report = { .options = options ?: &defaults };
	struct selection_options select = report.options->select;
	struct profile_type type;
	size_t count;
	int status;

	/* Text is for people. Programs that read JSON expect every frame, by its plain name. */
	if (!report.options->json) {
		select.frames = select.frames ?: FRAMES_SCRIPT;
		select.separate_namesakes = true;
	}
	status = selection_new(profile, &select, &report.selection, err);
	if (status)
		return status;
	type = profile_types(profile, &count)[report.selection->own.type];
	report.type = profile_string(profile, type.name);
	report.unit = describe_unit(profile, type);
	status = make_tables(&report, err);
	find_noise(&report);
	if (report.options->by_total && report.options->view != REPORT_TREE)
		table_sort_by_total(&report.table);
	if (!status && (report.options->json ? report_write_json : report_write_text)(&report, out))
		status = error_no_memory(err);
	listing_clear(&report.listing);
	table_free(&report.table);
	table_free(&report.callers);
	table_free(&report.callees);
	selection_free(report.selection);
	return status;
}
