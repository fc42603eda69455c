#include "formats/report_listing.h"

#include <inttypes.h>
#include <string.h>

#define TAB_WIDTH 8
/* In fewer columns, the source among instructions is not indented. */
#define WIDE 120

enum {
	LISTED_SELF_PERCENT,
	LISTED_SELF,
	LISTED_TOTAL_PERCENT,
	LISTED_TOTAL,
	LISTED_PLACE,
	LISTED_CELLS
};

struct layout {
	struct printer *printer;
	bool has_instructions;
	size_t widths[LISTED_CELLS];
	size_t margin; /* the columns that all cells take */
};

/* If `row` is NULL, makes the headings. Cells of no cost stay empty, so that the others stand out.
 */
static void make_cells(const struct layout *layout, const struct listing_row *row,
		       struct cell cells[LISTED_CELLS])
{
	static const struct cell headings[LISTED_CELLS] = { { "self%", BOLD },
							    { "self", BOLD },
							    { "total%", BOLD },
							    { "total", BOLD },
							    { "", BOLD } };
	struct cell *place = &cells[LISTED_PLACE];

	if (!row) {
		memcpy(cells, headings, sizeof(headings));
		snprintf(place->text, sizeof(place->text),
			 layout->has_instructions ? "address" : "line");
		return;
	}
	memset(cells, 0, sizeof(headings));
	if (row->self) {
		cells[LISTED_SELF_PERCENT] = percent_cell(layout->printer, row->self);
		cells[LISTED_SELF] = amount_cell(layout->printer, row->self, false);
	}
	if (row->total) {
		cells[LISTED_TOTAL_PERCENT] = percent_cell(layout->printer, row->total);
		cells[LISTED_TOTAL] = amount_cell(layout->printer, row->total, false);
	}
	place->style = FAINT;
	if (layout->has_instructions)
		snprintf(place->text, sizeof(place->text), "%" PRIx64, row->address);
	else
		snprintf(place->text, sizeof(place->text), "%u", row->line);
}

static void measure(struct layout *layout, const struct listing_row *row)
{
	struct cell cells[LISTED_CELLS];

	make_cells(layout, row, cells);
	layout->margin = 0;
	for (size_t i = 0; i < LISTED_CELLS; i++) {
		layout->widths[i] = MAX_OF(layout->widths[i], strlen(cells[i].text));
		layout->margin += layout->widths[i] + GAP;
	}
}

static size_t room_after(const struct layout *layout, size_t used)
{
	size_t width = layout->printer->width;

	return width > used ? width - used : 0;
}

/* Prints a line of source. Its tabs become spaces, and other control characters U+FFFD. */
static void print_source(struct printer *printer, const char *text, size_t room)
{
	char *expanded = malloc(TAB_WIDTH * strlen(text) + 1), *at = expanded;

	if (!expanded) {
		printer->failed = true;
		return;
	}
	for (size_t column = 0; *text; text++) {
		size_t spaces = TAB_WIDTH - column % TAB_WIDTH;

		if (*text == '\t') {
			at = (char *)memset(at, ' ', spaces) + spaces;
			column += spaces;
		} else {
			*at++ = *text;
			column += (*text & 0xc0) != 0x80;
		}
	}
	*at = '\0';
	print_text(printer, expanded, room);
	free(expanded);
}

static void print_row(const struct layout *layout, const struct listing_row *row)
{
	struct printer *printer = layout->printer;
	const char *text = row ? row->text : layout->has_instructions ? "instruction" : "source";
	struct cell cells[LISTED_CELLS];

	if (row && !row->line && !text)
		text = "(code that belongs to no one line)";
	make_cells(layout, row, cells);
	for (size_t i = 0; i < LISTED_CELLS; i++) {
		print_style(printer, cells[i].style);
		fprintf(printer->out, "%*s", (int)layout->widths[i] + (i ? GAP : 0), cells[i].text);
		print_style(printer, NULL);
	}
	if (text && *text) {
		fprintf(printer->out, "%*s", GAP, "");
		print_style(printer, row ? NULL : BOLD);
		print_source(printer, text, room_after(layout, layout->margin));
		print_style(printer, NULL);
	}
	fputc('\n', printer->out);
}

/* Says what the instructions from here on were compiled from. */
static void print_origin(const struct layout *layout, const struct listing_part *part,
			 const struct listing_row *row)
{
	struct printer *printer = layout->printer;
	size_t used =
		printer->width < WIDE ? 0 : layout->margin - layout->widths[LISTED_PLACE] - GAP;
	bool is_inlined = strcmp(row->function, part->title) != 0;
	char *text;

	if (asprintf(&text, "%s:%u%s%.60s%s%s", basename(row->file), row->line,
		     is_inlined ? " in " : "", is_inlined ? row->function : "",
		     row->source ? ": " : "",
		     row->source ? row->source + strspn(row->source, " \t") : "") < 0) {
		printer->failed = true;
		return;
	}
	fprintf(printer->out, "%*s", (int)used, "");
	print_style(printer, BLUE);
	print_source(printer, text, room_after(layout, used));
	print_style(printer, NULL);
	fputc('\n', printer->out);
	free(text);
}

static void print_title(struct printer *printer, const struct listing_part *part)
{
	fputc('\n', printer->out);
	print_style(printer, BOLD);
	print_text(printer, *part->title ? part->title : "??", SIZE_MAX);
	print_style(printer, NULL);
	if (*part->binary) {
		fputs(", in ", printer->out);
		print_text(printer, part->binary, SIZE_MAX);
	}
	fprintf(printer->out, ": %s\n", percent_cell(printer, part->total).text);
	if (part->note)
		print_line(printer, FAINT, "(%s)", part->note);
}

static void print_part(const struct layout *layout, const struct listing_part *part)
{
	struct printer *printer = layout->printer;
	const struct listing_row *last = NULL;

	if (!part->rows.count)
		print_title(printer, part);
	vec_for_each(row, &part->rows) {
		bool is_apart = !last || row != last + 1 || row->after_gap;

		if (row->is_hidden || printer->failed)
			continue;
		if (!last) {
			print_title(printer, part);
			print_row(layout, NULL);
		} else if (is_apart) {
			fprintf(printer->out, "%*s\n", (int)(layout->margin - GAP), ELLIPSIS);
		}
		if (row->file && (!last || row->file != last->file || row->line != last->line))
			print_origin(layout, part, row);
		print_row(layout, row);
		last = row;
	}
}

void print_listing(struct printer *printer, const struct listing *listing)
{
	struct layout layout = { .printer = printer,
				 .has_instructions = listing->has_instructions };

	measure(&layout, NULL);
	vec_for_each(part, &listing->parts)
		vec_for_each(row, &part->rows)
			measure(&layout, row);
	vec_for_each(part, &listing->parts)
		print_part(&layout, part);
	if (listing->hidden_count)
		print_line(printer, FAINT, "(%zu more; -n 0 shows all)", listing->hidden_count);
}
