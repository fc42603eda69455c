#include <math.h>
#include <string.h>

#include "analysis/describe.h"
#include "analysis/fraction.h"
#include "analysis/heap.h"
#include "formats/report_listing.h"

/* Longer names push their binary to the right, unless the width is limited. */
#define ALIGNED_NAME_WIDTH 60
#define MAX_BINARY_WIDTH 24
/* In a narrow terminal, names keep at least this many columns. */
#define MIN_NAME_WIDTH 32
#define MIN_TREE_NAME_WIDTH 16
/* The most columns that the lines before a name in the tree may take. */
#define MAX_BRANCH_WIDTH 120
/* From this share of unnamed code on, the report says how to get names. */
#define MUCH_UNNAMED_PERCENT 10
/* Durations that differ by more than this part of the longer one make a difference misleading. */
#define UNEQUAL_DURATIONS 0.1

enum column {
	SELF_PERCENT,
	SELF,
	SELF_NOISE,
	TOTAL_PERCENT,
	TOTAL,
	TOTAL_NOISE,
	SELF_BEFORE,
	SELF_AFTER,
	MAX_CELLS
};

struct layout {
	struct printer *printer;
	size_t cell_widths[MAX_CELLS]; /* 0 for a column that is not shown */
	size_t name_width, binary_width;
	/* For a tree: the lines drawn before the current row, and their width at each depth. */
	VEC(char) branches;
	VEC(size_t) branch_widths;
};

/* Fills in the share, the amount and the noise of a cost or of its change. */
static void make_cost_cells(const struct printer *printer, struct cost cost, struct cell cells[3])
{
	s64 change = cost.value - cost.base;
	double noise, whole;
	bool is_sure;

	cells[0] = percent_cell(printer, change);
	cells[1] = amount_cell(printer, change, printer->selection->has_base);
	if (!printer->report->has_noise)
		return;
	noise = noise_of_change(&printer->report->noise, cost);
	whole = fabs((double)reference_total(printer->selection));
	is_sure = fabs((double)change) > noise;
	snprintf(cells[2].text, sizeof(cells[2].text), "%.2f%%%c",
		 whole > 0 ? 100 * noise / whole : 0, is_sure ? '*' : ' ');
	cells[2].style = is_sure ? NULL : FAINT;
	if (!is_sure)
		cells[0].style = FAINT;
}

static void print_side(struct printer *printer, const struct side *side, const char *title)
{
	s64 start = profile_header(side->profile)->time_ns;

	print_line(printer, BOLD, "%s: %s", title,
		   describe_summary(side->profile, &side->summary).text);
	if (start > 0 && (printer->selection->has_base || printer->report->options->show_range))
		print_line(printer, NULL, "Recorded %s",
			   describe_clock_range(start, profile_end_ns(side->profile)).text);
}

struct comparison_text {
	char text[128];
};

/* Gives "2.00s, from 1.00s (+100.00%)". */
static struct comparison_text compare_sums(const struct printer *printer, struct cost sums)
{
	const struct selection *selection = printer->selection;
	s64 base = selection->by_rate ? selection_scale(selection, sums.base) : sums.base;
	struct comparison_text comparison;
	char change[32] = "";

	if (selection->normalized)
		strcpy(change, " (normalized)");
	else if (base)
		snprintf(change, sizeof(change), " (%s%.2f%%)", sums.value > base ? "+" : "",
			 percent(sums.value - base, base));
	snprintf(comparison.text, sizeof(comparison.text), "%s, from %s%s",
		 amount_cell(printer, sums.value, false).text,
		 amount_cell(printer, base, false).text, change);
	return comparison;
}

static void print_header(struct printer *printer)
{
	const struct selection *selection = printer->selection;
	const struct report *report = printer->report;
	/* Perfetto has types such as "Total size". */
	const char *total = strncmp(report->type, "Total ", strlen("Total ")) == 0 ? "" : "Total ";
	/* Fractions are shown as 12.5, not in the unit that they are stored in. */
	const char *unit = fraction_decimals(report->unit) ? "count" : report->unit;

	print_side(printer, &selection->own, "Profile");
	if (selection->has_base)
		print_side(printer, &selection->base, "Base");
	print_line(printer, NULL, "%s%.80s/%.40s: %s", total, report->type, unit,
		   selection->has_base ? compare_sums(printer, selection->all).text
				       : amount_cell(printer, selection->all.value, false).text);
	if (selection->filtered && selection->has_base)
		print_line(printer, NULL, "The filters keep %s; percentages refer to that",
			   compare_sums(printer, selection->kept).text);
	else if (selection->filtered)
		print_line(printer, NULL, "The filters keep %s (%.2f%%)",
			   amount_cell(printer, selection->kept.value, false).text,
			   percent(selection->kept.value, selection->all.value));
	if (selection->view == FRAMES_SCRIPT)
		print_line(printer, FAINT,
			   "The interpreter's frames above script functions are left out; "
			   "--frames all shows them.");
}

/* If `row` is NULL, makes the headings. */
static void make_cells(const struct printer *printer, const struct row *row, bool has_self,
		       struct cell cells[MAX_CELLS])
{
	static const struct cell headings[MAX_CELLS] = {
		{ "self%", BOLD },	 { "self", BOLD },	 { "noise ", BOLD },
		{ "total%", BOLD },	 { "total", BOLD },	 { "noise ", BOLD },
		{ "self_before", BOLD }, { "self_after", BOLD },
	};

	if (!row) {
		memcpy(cells, headings, sizeof(headings));
		return;
	}
	memset(cells, 0, sizeof(headings));
	make_cost_cells(printer, row->total, &cells[TOTAL_PERCENT]);
	if (has_self)
		make_cost_cells(printer, row->self, &cells[SELF_PERCENT]);
	if (has_self && printer->selection->has_base) {
		cells[SELF_BEFORE] = amount_cell(printer, row->self.base, false);
		cells[SELF_AFTER] = amount_cell(printer, row->self.value, false);
	}
}

static void measure(struct layout *layout, const struct row *row)
{
	struct printer *printer = layout->printer;
	struct cell cells[MAX_CELLS];

	make_cells(printer, row, true, cells);
	for (size_t i = 0; i < MAX_CELLS; i++)
		layout->cell_widths[i] = MAX_OF(layout->cell_widths[i], strlen(cells[i].text));
	if (row) {
		size_t name = text_width(row->name), binary = text_width(row->binary);

		layout->name_width = MAX_OF(layout->name_width, name);
		layout->binary_width = MAX_OF(layout->binary_width, binary);
	}
}

static size_t room_after_cells(const struct layout *layout)
{
	const struct printer *printer = layout->printer;
	size_t used = 0;

	for (size_t i = 0; i < MAX_CELLS; i++)
		used += layout->cell_widths[i] ? layout->cell_widths[i] + GAP : 0;
	return printer->width > used ? printer->width - used : 0;
}

static void choose_columns(struct layout *layout, size_t needed)
{
	struct printer *printer = layout->printer;
	size_t *widths = layout->cell_widths;

	if (!printer->report->has_noise)
		widths[SELF_NOISE] = widths[TOTAL_NOISE] = 0;
	if (!printer->selection->has_base || printer->report->options->view == REPORT_TREE ||
	    room_after_cells(layout) < needed)
		widths[SELF_BEFORE] = widths[SELF_AFTER] = 0;
	if (printer->report->has_noise && room_after_cells(layout) < needed)
		widths[TOTAL] = 0;
	if (printer->report->has_noise && room_after_cells(layout) < needed)
		widths[SELF] = 0;
}

static const char *binary_title(const struct report *report)
{
	return report->table.has_functions ? "function" : "binary";
}

/* Chooses the widths. In a narrow terminal, the binary and some numbers give way to the name. */
static void lay_out(struct layout *layout)
{
	struct printer *printer = layout->printer;
	const struct report *report = printer->report;
	const struct table *tables[] = { &report->table, &report->callers, &report->callees };
	bool is_tree = report->options->view == REPORT_TREE;
	size_t needed, room;

	layout->name_width = strlen("function");
	measure(layout, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (size_t row = 0; row < report_row_count(report, tables[i]); row++)
			measure(layout, &tables[i]->rows.items[row]);
	}
	needed = MIN_OF(layout->name_width, MIN_NAME_WIDTH);
	choose_columns(layout, needed);
	room = room_after_cells(layout);
	if (layout->binary_width)
		layout->binary_width = MAX_OF(layout->binary_width, strlen(binary_title(report)));
	if (report->options->width)
		layout->binary_width = MIN_OF(layout->binary_width, MAX_BINARY_WIDTH);
	/* A path may lose its folders, which leaves room for the line's function. */
	if (report->table.has_functions && report->options->width) {
		needed = MIN_OF(needed, room / 2);
		layout->binary_width = MIN_OF(layout->binary_width, room * 2 / 5);
	}
	if (is_tree || room < needed + GAP + layout->binary_width)
		layout->binary_width = 0;
	if (!layout->binary_width)
		layout->name_width = room;
	else if (report->options->width)
		layout->name_width = MIN_OF(layout->name_width, room - GAP - layout->binary_width);
	else
		layout->name_width = MIN_OF(layout->name_width, ALIGNED_NAME_WIDTH);
}

/* A function's only callee is not indented, so that deep stacks stay narrow. */
static size_t print_branches(struct layout *layout, const struct row *row)
{
	struct printer *printer = layout->printer;
	size_t room = layout->name_width > MIN_TREE_NAME_WIDTH
			      ? MIN_OF(layout->name_width - MIN_TREE_NAME_WIDTH, MAX_BRANCH_WIDTH)
			      : 0;
	size_t width = row->depth ? layout->branch_widths.items[row->depth - 1] : 0, shown;
	char *branches;

	layout->branches.count = width;
	layout->branch_widths.count = row->depth;
	width += row->only_child ? 0 : 2;
	if (vec_reserve(&layout->branches, 2) || vec_push(&layout->branch_widths, width)) {
		printer->failed = true;
		return 0;
	}
	branches = layout->branches.items;
	if (!row->only_child) {
		branches[width - 2] = row->last_child ? '`' : '|';
		branches[width - 1] = '-';
	}
	shown = MIN_OF(width, room);
	print_style(printer, FAINT);
	fwrite(branches + width - shown, 1, shown, printer->out);
	print_style(printer, NULL);
	if (!row->only_child) {
		branches[width - 2] = row->last_child ? ' ' : '|';
		branches[width - 1] = ' ';
	}
	return shown;
}

/* If `row` is NULL, prints the headings, with `title` above the names. */
static void print_row(struct layout *layout, const struct row *row, bool has_self,
		      const char *title)
{
	struct printer *printer = layout->printer;
	const char *binary = row ? row->binary : binary_title(printer->report);
	size_t room = printer->report->options->width ? layout->name_width : SIZE_MAX, used = 0;
	struct cell cells[MAX_CELLS];

	make_cells(printer, row, has_self, cells);
	for (size_t i = 0; i < MAX_CELLS; i++) {
		if (!layout->cell_widths[i])
			continue;
		print_style(printer, cells[i].style);
		fprintf(printer->out, "%*s%*s", (int)layout->cell_widths[i], cells[i].text, GAP,
			"");
		print_style(printer, NULL);
	}
	if (row && printer->report->options->view == REPORT_TREE)
		used = print_branches(layout, row);
	print_style(printer, row ? NULL : BOLD);
	if (row && printer->report->options->view != REPORT_GROUPS)
		used += print_function(printer, row->name, room - used);
	else if (row && printer->report->table.has_paths)
		used += print_path(printer, row->name, room - used);
	else
		used += print_text(printer, row ? row->name : title, room - used);
	if (layout->binary_width && *binary) {
		used = MIN_OF(used, layout->name_width);
		fprintf(printer->out, "%*s", (int)(layout->name_width - used + GAP), "");
		print_style(printer, row ? FAINT : BOLD);
		if (printer->report->table.has_functions)
			print_function(printer, binary, layout->binary_width);
		else
			print_text(printer, binary, layout->binary_width);
	}
	print_style(printer, NULL);
	fputc('\n', printer->out);
}

static void print_table(struct layout *layout, const struct table *table, const char *title)
{
	struct printer *printer = layout->printer;
	size_t count = report_row_count(printer->report, table);

	fputc('\n', printer->out);
	print_row(layout, NULL, true, title);
	for (size_t i = 0; i < count && !printer->failed; i++)
		print_row(layout, &table->rows.items[i], table == &printer->report->table, NULL);
	if (count < table->rows.count)
		print_line(printer, FAINT, "(%zu more; -n 0 shows all)", table->rows.count - count);
	else if (!count)
		print_line(printer, FAINT, "(none)");
}

static bool is_unnamed(const struct row *row)
{
	size_t size = strlen(row->binary);

	return size && !strncmp(row->name, row->binary, size) &&
	       !strncmp(row->name + size, "+0x", 3);
}

/* Suggests a next step when the table of functions cannot show what causes the cost. */
static void print_advice(struct printer *printer)
{
	const struct side *own = &printer->selection->own;
	const struct table *table = &printer->report->table;
	const struct row *first = table->rows.items, *first_unnamed = NULL;
	s64 unnamed = 0;
	double share;

	for (size_t i = 0; i < table->rows.count; i++) {
		if (is_unnamed(&first[i])) {
			first_unnamed = first_unnamed ?: &first[i];
			unnamed += first[i].self.value;
		}
	}
	share = percent(unnamed, printer->selection->kept.value);
	if (table->rows.count && profile_has_waits(own->profile, own->type) &&
	    !strcmp(first->name, "__schedule"))
		print_line(printer, FAINT,
			   "Every wait ends in __schedule. To see who waits, %s --hide "
			   "'[kernel]|libc'",
			   printer->report->options->select.hide ? "change the option to" : "add");
	else if (first_unnamed && share >= MUCH_UNNAMED_PERCENT)
		print_line(printer, FAINT,
			   "%.0f%% is spent in code without names, as in %.100s: %s.", share,
			   first_unnamed->binary,
			   strcmp(first_unnamed->binary, "[anon]") == 0
				   ? "have the runtime write a jitdump file or a perf map"
				   : "install its debug symbols, or set DEBUGINFOD_URLS");
}

static void print_notes_on_change(struct printer *printer)
{
	const struct selection *selection = printer->selection;
	double own = (double)profile_header(selection->own.profile)->duration_ns;
	double base = (double)profile_header(selection->base.profile)->duration_ns;

	if (printer->report->has_noise)
		print_line(
			printer, FAINT,
			"* beyond sampling noise; chance marks a row in under 1 of 100 reports.");
	else
		print_line(printer, FAINT, "The noise is unknown, as the samples are not counted.");
	if (own > 0 && base > 0 && fabs(own - base) > UNEQUAL_DURATIONS * fmax(own, base) &&
	    !selection->by_rate && !selection->normalized && !type_is_level(printer->report->type))
		print_line(printer, FAINT,
			   "The two differ in length. To compare them for each second, add --rate");
}

int report_write_text(const struct report *report, FILE *out)
{
	const struct report_options *options = report->options;
	struct printer printer = {
		.report = report,
		.selection = report->selection,
		.out = out,
		.width = options->width ?: SIZE_MAX,
	};
	struct layout layout = { .printer = &printer };

	print_header(&printer);
	lay_out(&layout);
	print_table(&layout, &report->table,
		    options->view == REPORT_GROUPS ? options->subject : "function");
	if (options->view == REPORT_FUNCTIONS)
		print_advice(&printer);
	if (options->view == REPORT_NEIGHBOURS) {
		print_table(&layout, &report->callers, "callers");
		print_table(&layout, &report->callees, "callees");
	}
	if (report->listing.parts.count)
		print_listing(&printer, &report->listing);
	if (report->selection->has_base)
		print_notes_on_change(&printer);
	vec_free(&layout.branches);
	vec_free(&layout.branch_widths);
	return printer.failed ? -ENOMEM : 0;
}
