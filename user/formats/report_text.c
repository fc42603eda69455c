#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/text.h"
#include "formats/report_parts.h"
#include "profile/brief.h"
#include "profile/describe.h"

#define BOLD "1"
#define FAINT "2"
#define RED "31"
#define YELLOW "33"
#define BLUE "34"

#define ELLIPSIS "..."
#define GAP 2
#define MAX_CELLS 6
/* Longer names push their binary to the right, unless the width is limited. */
#define ALIGNED_NAME_WIDTH 60
#define MAX_BINARY_WIDTH 24
/* What names keep when the width is short. */
#define MIN_NAME_WIDTH 32
#define MIN_TREE_NAME_WIDTH 16
/* Of the lines drawn before a name in the tree. */
#define MAX_BRANCH_WIDTH 120
/* The share of code without names that is worth a remark. */
#define MUCH_UNNAMED_PERCENT 10

struct cell {
	char text[40];
	const char *style;
};

struct printer {
	const struct report *report;
	const struct selection *selection;
	FILE *out;
	bool failed;
	size_t width;
	size_t cell_count, cell_widths[MAX_CELLS], name_width, binary_width;
	/* In a tree: the lines that pass by, and how many columns of them each depth has. */
	VEC(char) branches;
	VEC(size_t) branch_widths;
};

static void style(const struct printer *printer, const char *code)
{
	if (printer->report->options->colour)
		fprintf(printer->out, "\033[%sm", code ?: "0");
}

/* The bytes of printable text that fit a number of columns, which becomes those they take. */
static size_t fit(const char *text, size_t *columns)
{
	const u8 *at = (const u8 *)text;
	size_t used = 0;
	ucs4_t c;

	for (const u8 *next; (next = u8_next(&c, at)); at = next) {
		int width = uc_width(c, "UTF-8");

		if (width > 0 && used + (size_t)width > *columns)
			break;
		used += width > 0 ? (size_t)width : 0;
	}
	*columns = used;
	return (size_t)((const char *)at - text);
}

static size_t text_width(const char *text)
{
	char *safe = text_to_printable(text);
	size_t columns = SIZE_MAX;

	fit(safe ?: "", &columns);
	free(safe);
	return columns;
}

/* Prints untrusted text, cut to at most `room` columns. Returns those that it took. */
static size_t print_text(struct printer *printer, const char *text, size_t room)
{
	char *safe = text_to_printable(text);
	size_t columns = room, size = safe ? fit(safe, &columns) : 0;
	bool cut = safe && safe[size] && room > strlen(ELLIPSIS);

	if (cut) {
		columns = room - strlen(ELLIPSIS);
		size = fit(safe, &columns);
		columns += strlen(ELLIPSIS);
	}
	fprintf(printer->out, "%.*s%s", (int)size, safe ?: "", cut ? ELLIPSIS : "");
	printer->failed |= !safe;
	free(safe);
	return columns;
}

/* The same for a function, which first gives up its signature and then its outer scopes. */
static size_t print_function(struct printer *printer, const char *name, size_t room)
{
	char *brief = text_width(name) > room ? name_brief(name) : NULL;
	const char *shown = brief ?: name, *scope;
	size_t used;

	/* Bytes are no fewer than columns. */
	for (const char *end = shown + strlen(shown);
	     brief && (size_t)(end - shown) > room && (scope = strstr(shown, "::"));)
		shown = scope + 2;
	used = print_text(printer, shown, room);
	free(brief);
	return used;
}

/* A line of the header or footer, wrapped at spaces. */
PRINTF_LIKE(3, 4)
static void print_line(struct printer *printer, const char *code, const char *format, ...)
{
	char line[400], *rest;
	size_t used = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	style(printer, code);
	for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (used) {
			bool fits = used + 1 + text_width(word) <= printer->width;

			fputc(fits ? ' ' : '\n', printer->out);
			used = fits ? used + 1 : 0;
		}
		used += print_text(printer, word, printer->width);
	}
	style(printer, NULL);
	fputc('\n', printer->out);
}

static double percent(s64 part, s64 whole)
{
	return whole ? 100 * (double)part / fabs((double)whole) : 0;
}

/* Changes are shares of the base, as in "5% slower". */
static s64 reference_total(const struct selection *selection)
{
	return selection_scale(selection, selection->all.base) ?: selection->all.value;
}

static struct cell amount_cell(const struct printer *printer, s64 value, bool is_change)
{
	struct cell cell = { 0 };

	snprintf(cell.text, sizeof(cell.text), "%s%s", is_change && value > 0 ? "+" : "",
		 describe_amount(value, printer->report->unit).text);
	return cell;
}

static struct cell percent_cell(const struct printer *printer, s64 value)
{
	double share = percent(value, reference_total(printer->selection));
	bool is_change = printer->selection->has_base;
	struct cell cell = { 0 };

	snprintf(cell.text, sizeof(cell.text), "%s%.2f%%", is_change && value > 0 ? "+" : "",
		 share);
	if (fabs(share) < 0.5)
		cell.style = FAINT;
	else if (is_change)
		cell.style = value > 0 ? RED : BLUE;
	else if (share >= 5)
		cell.style = share >= 20 ? RED : YELLOW;
	return cell;
}

static void print_header(struct printer *printer)
{
	const struct selection *selection = printer->selection;
	const struct report *report = printer->report;
	struct cost all = { selection->all.value, selection_scale(selection, selection->all.base) };
	struct summary_text own = describe_summary(selection->own.profile, &selection->own.summary);
	/* Perfetto has types such as "Total size". */
	const char *total = strncmp(report->type, "Total ", strlen("Total ")) == 0 ? "" : "Total ";

	print_line(printer, BOLD, "Profile: %s", own.text);
	if (selection->has_base) {
		print_line(
			printer, BOLD, "Base: %s",
			describe_summary(selection->base.profile, &selection->base.summary).text);
		print_line(printer, NULL, "%s%.80s/%.40s: %s, from %s (%s)", total, report->type,
			   report->unit, amount_cell(printer, all.value, false).text,
			   amount_cell(printer, selection->all.base, false).text,
			   selection->normalized
				   ? "normalized"
				   : percent_cell(printer, all.value - all.base).text);
	} else {
		print_line(printer, NULL, "%s%.80s/%.40s: %s", total, report->type, report->unit,
			   amount_cell(printer, all.value, false).text);
	}
	if (selection->filtered)
		print_line(printer, NULL, "The filters keep %s (%.2f%%)",
			   amount_cell(printer, selection->kept.value, false).text,
			   percent(selection->kept.value, all.value));
}

/* With no row, the headings. */
static void make_cells(const struct printer *printer, const struct row *row, bool has_self,
		       struct cell cells[MAX_CELLS])
{
	static const struct cell headings[MAX_CELLS] = {
		{ "self%", BOLD }, { "self", BOLD },	    { "total%", BOLD },
		{ "total", BOLD }, { "self_before", BOLD }, { "self_after", BOLD },
	};
	bool is_change = printer->selection->has_base;

	memcpy(cells, headings, sizeof(headings));
	if (!row)
		return;
	cells[0] = percent_cell(printer, row->self.value - row->self.base);
	cells[1] = amount_cell(printer, row->self.value - row->self.base, is_change);
	cells[2] = percent_cell(printer, row->total.value - row->total.base);
	cells[3] = amount_cell(printer, row->total.value - row->total.base, is_change);
	cells[4] = amount_cell(printer, row->self.base, false);
	cells[5] = amount_cell(printer, row->self.value, false);
	if (!has_self)
		cells[0] = cells[1] = cells[4] = cells[5] = (struct cell){ 0 };
}

static void measure(struct printer *printer, const struct row *row)
{
	struct cell cells[MAX_CELLS];

	make_cells(printer, row, true, cells);
	for (size_t i = 0; i < MAX_CELLS; i++)
		printer->cell_widths[i] = MAX_OF(printer->cell_widths[i], strlen(cells[i].text));
	if (row) {
		size_t name = text_width(row->name), binary = text_width(row->binary);

		printer->name_width = MAX_OF(printer->name_width, name);
		printer->binary_width = MAX_OF(printer->binary_width, binary);
	}
}

static size_t room_after_cells(const struct printer *printer)
{
	size_t used = 0;

	for (size_t i = 0; i < printer->cell_count; i++)
		used += printer->cell_widths[i] + GAP;
	return printer->width > used ? printer->width - used : 0;
}

/* When the width is short, the name goes before the binary and the last numbers. */
static void lay_out(struct printer *printer)
{
	const struct report *report = printer->report;
	const struct table *tables[] = { &report->table, &report->callers, &report->callees };
	bool is_tree = report->options->view == REPORT_TREE;
	size_t needed, room;

	printer->name_width = strlen("function");
	measure(printer, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (size_t row = 0; row < report_row_count(report, tables[i]); row++)
			measure(printer, &tables[i]->rows.items[row]);
	}
	needed = MIN_OF(printer->name_width, MIN_NAME_WIDTH);
	printer->cell_count = printer->selection->has_base && !is_tree ? MAX_CELLS : 4;
	if (room_after_cells(printer) < needed)
		printer->cell_count = 4;
	room = room_after_cells(printer);
	if (printer->binary_width)
		printer->binary_width = MAX_OF(printer->binary_width, strlen("binary"));
	if (report->options->width)
		printer->binary_width = MIN_OF(printer->binary_width, MAX_BINARY_WIDTH);
	if (is_tree || room < needed + GAP + printer->binary_width)
		printer->binary_width = 0;
	if (!printer->binary_width)
		printer->name_width = room;
	else if (report->options->width)
		printer->name_width =
			MIN_OF(printer->name_width, room - GAP - printer->binary_width);
	else
		printer->name_width = MIN_OF(printer->name_width, ALIGNED_NAME_WIDTH);
}

/* An only callee stands right below its caller, so that deep stacks stay narrow. */
static size_t print_branches(struct printer *printer, const struct row *row)
{
	size_t room = printer->name_width > MIN_TREE_NAME_WIDTH
			      ? MIN_OF(printer->name_width - MIN_TREE_NAME_WIDTH, MAX_BRANCH_WIDTH)
			      : 0;
	size_t width = row->depth ? printer->branch_widths.items[row->depth - 1] : 0, shown;
	char *branches;

	printer->branches.count = width;
	printer->branch_widths.count = row->depth;
	width += row->only_child ? 0 : 2;
	if (vec_reserve(&printer->branches, 2) || vec_push(&printer->branch_widths, width)) {
		printer->failed = true;
		return 0;
	}
	branches = printer->branches.items;
	if (!row->only_child) {
		branches[width - 2] = row->last_child ? '`' : '|';
		branches[width - 1] = '-';
	}
	shown = MIN_OF(width, room);
	style(printer, FAINT);
	fwrite(branches + width - shown, 1, shown, printer->out);
	style(printer, NULL);
	if (!row->only_child) {
		branches[width - 2] = row->last_child ? ' ' : '|';
		branches[width - 1] = ' ';
	}
	return shown;
}

/* With no row, the headings, where `title` stands over the names. */
static void print_row(struct printer *printer, const struct row *row, bool has_self,
		      const char *title)
{
	const char *binary = row ? row->binary : "binary";
	size_t room = printer->report->options->width ? printer->name_width : SIZE_MAX, used = 0;
	struct cell cells[MAX_CELLS];

	make_cells(printer, row, has_self, cells);
	for (size_t i = 0; i < printer->cell_count; i++) {
		style(printer, cells[i].style);
		fprintf(printer->out, "%*s%*s", (int)printer->cell_widths[i], cells[i].text, GAP,
			"");
		style(printer, NULL);
	}
	if (row && printer->report->options->view == REPORT_TREE)
		used = print_branches(printer, row);
	style(printer, row ? NULL : BOLD);
	if (row && printer->report->options->view != REPORT_GROUPS)
		used += print_function(printer, row->name, room - used);
	else
		used += print_text(printer, row ? row->name : title, room - used);
	if (printer->binary_width && *binary) {
		used = MIN_OF(used, printer->name_width);
		fprintf(printer->out, "%*s", (int)(printer->name_width - used + GAP), "");
		style(printer, row ? FAINT : BOLD);
		print_text(printer, binary, printer->binary_width);
	}
	style(printer, NULL);
	fputc('\n', printer->out);
}

static void print_table(struct printer *printer, const struct table *table, const char *title)
{
	size_t count = report_row_count(printer->report, table);

	fputc('\n', printer->out);
	print_row(printer, NULL, true, title);
	for (size_t i = 0; i < count && !printer->failed; i++)
		print_row(printer, &table->rows.items[i], table == &printer->report->table, NULL);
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

/* Says what to do when the table of functions cannot show who is guilty. */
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
			   "Every wait ends in __schedule. To see who waits, add --hide "
			   "'[kernel]|libc'.");
	else if (first_unnamed && share >= MUCH_UNNAMED_PERCENT)
		print_line(printer, FAINT,
			   "%.0f%% is spent in code without names, as in %.100s: %s.", share,
			   first_unnamed->binary,
			   strcmp(first_unnamed->binary, "[anon]") == 0
				   ? "have the runtime write a perf map"
				   : "install its debug symbols, or set DEBUGINFOD_URLS");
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

	print_header(&printer);
	lay_out(&printer);
	print_table(&printer, &report->table,
		    options->view == REPORT_GROUPS ? options->subject : "function");
	if (options->view == REPORT_FUNCTIONS)
		print_advice(&printer);
	if (options->view == REPORT_NEIGHBOURS) {
		print_table(&printer, &report->callers, "callers");
		print_table(&printer, &report->callees, "callees");
	}
	vec_free(&printer.branches);
	vec_free(&printer.branch_widths);
	return printer.failed ? -ENOMEM : 0;
}
