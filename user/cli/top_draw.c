#include "cli/top_draw.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "analysis/describe.h"
#include "base/text.h"

#define HEADING_ROWS 3
#define PRINTED_ROWS 40
/* The widths of the screen from which the amount and the binary get their columns. */
#define WIDTH_FOR_AMOUNT 50
#define WIDTH_FOR_BINARY 70

struct text {
	char chars[512];
};

static const char *const help[] = {
	"Up Down j k      move; also PageUp, PageDown, Home and End",
	"Enter Right      a function's callers and callees; or the functions of a group",
	"Esc Left         go back, or drop the filter",
	"s                sort by self, total or name",
	"/                only rows that have this text in their name or binary",
	"b                list functions, processes, threads or binaries",
	"e                show the next event",
	"K                charge the kernel and libc to their callers, or not",
	"p Space          pause the view; sampling goes on",
	"z                forget the samples so far",
	"w                save the samples in view: .pb.gz, .html, .folded or .txt",
	"q                quit",
	"",
	"self is spent in the function itself, and total also in what it calls.",
	"Any key closes this help.",
};

static PRINTF_LIKE(2, 3) void append(struct text *text, const char *format, ...)
{
	size_t used = strlen(text->chars);
	va_list args;

	va_start(args, format);
	vsnprintf(text->chars + used, sizeof(text->chars) - used, format, args);
	va_end(args);
}

static struct profile_type shown_type(const struct view *view)
{
	size_t count;

	return profile_types(view->profile, &count)[view->type];
}

static struct amount_text amount(const struct view *view, s64 value)
{
	return describe_amount(value, describe_unit(view->profile, shown_type(view)));
}

static struct text title(struct view *view, const struct top_status *status)
{
	const struct page *page = view_page(view);
	struct text text = { "ktally top" };

	append(&text, "%s%s: %.200s", view->paused ? " [paused]" : "",
	       status->ended ? " [ended]" : "", page->scope ?: status->target);
	if (*page->filter)
		append(&text, ", filter '%s'", page->filter);
	return text;
}

/* Losses come before what a narrow screen may cut off. */
static struct text figures(const struct view *view, const struct top_status *status)
{
	u64 lost = status->stats->taken - status->stats->recorded, withheld = 0;
	struct text text = { "" };
	struct summary summary;

	if (!view->profile)
		return text;
	summary = profile_summary(view->profile, 0);
	append(&text, "last %.1f s: %" PRId64 " samples, %" PRId64 " lost",
	       (double)profile_header(view->profile)->duration_ns / NS_PER_SEC, summary.samples,
	       summary.lost);
	if (lost > (u64)summary.lost)
		append(&text, " (%" PRIu64 " since the start)", lost);
	for (size_t cause = 0; cause < WITHHELD_CAUSE_COUNT; cause++)
		withheld += status->stats->withheld[cause];
	if (withheld)
		append(&text, ", %" PRIu64 " withheld", withheld);
	append(&text, "; %.100s %s", profile_string(view->profile, shown_type(view).name),
	       amount(view, profile_type_sum(view->profile, view->type)).text);
	if (summary.truncated)
		append(&text, "; %" PRId64 " cut short", summary.truncated);
	return text;
}

/* A star marks the column that the rows are sorted by. */
static struct text column_names(struct view *view, bool with_amount)
{
	struct text text = { "" };

	append(&text, "%6s %6s ", view->order == ORDER_SELF ? "*self" : "self",
	       view->order == ORDER_TOTAL ? "*total" : "total");
	if (with_amount)
		append(&text, "%10s ", "amount");
	append(&text, "%c%s", view->order == ORDER_NAME ? '*' : ' ',
	       view_grouping_name(view_page(view)->grouping));
	if (view->hides_system && view_page(view)->grouping == BY_FUNCTION)
		append(&text, ", with its kernel and libc");
	return text;
}

/* A caller or a callee has only a total: the part of the function's that goes through it. */
static struct text numbers(struct view *view, const struct view_line *line, bool with_amount)
{
	double percent = 100 / (double)MAX_OF(view->selection->all.value, 1);
	bool by_total = view->order == ORDER_TOTAL || view_page(view)->function;
	const struct row *row = line->row;
	struct text text = { "" };

	if (line->section)
		append(&text, "%7s", "");
	else
		append(&text, "%5.1f%% ", percent * (double)row->self.value);
	append(&text, "%5.1f%% ", percent * (double)row->total.value);
	if (with_amount)
		append(&text, "%10s ",
		       amount(view, (by_total ? row->total : row->self).value).text);
	append(&text, "%s", line->section ? "   " : " ");
	return text;
}

static struct text why_empty(struct view *view, const struct top_status *status)
{
	const struct page *page = view_page(view);
	struct text text = { "" };

	if (status->absent)
		append(&text, "No process matches at present.");
	else if (!view->profile)
		append(&text, "Waiting for the first samples.");
	else if (page->function)
		append(&text, "No samples now in %s", page->function);
	else if (view->tables[0].rows.count)
		append(&text, "No row has the filter's text.");
	else
		append(&text,
		       "No samples. The target may be idle: -e off-cpu shows where it waits.");
	return text;
}

static void draw_line(struct screen *screen, struct view *view, size_t index, int row, int width,
		      int binary_column)
{
	const struct view_line *line = &view->lines.items[index];
	enum screen_style style = index == view_page(view)->cursor ? STYLE_INVERSE : STYLE_PLAIN;
	bool with_amount = width >= WIDTH_FOR_AMOUNT;
	int column;

	if (!line->row) {
		screen_put(screen, row, with_amount ? 26 : 15, width, STYLE_BOLD, line->heading);
		return;
	}
	column = screen_put(screen, row, 0, width, style, numbers(view, line, with_amount).chars);
	screen_put(screen, row, column, binary_column - column - (binary_column < width), style,
		   line->row->name);
	screen_put(screen, row, binary_column, width, style, line->row->binary);
}

static void draw_list(struct screen *screen, struct view *view, const struct top_status *status,
		      int rows, int width)
{
	struct page *page = view_page(view);
	bool with_binary = width >= WIDTH_FOR_BINARY && page->grouping == BY_FUNCTION;
	int binary_column = with_binary ? width - MIN_OF(width / 5, 32) : width;
	size_t room = view->page_rows = (size_t)MAX_OF(rows - HEADING_ROWS - 1, 1);

	screen_put(screen, HEADING_ROWS - 1, 0, width, STYLE_BOLD,
		   column_names(view, width >= WIDTH_FOR_AMOUNT).chars);
	screen_put(screen, HEADING_ROWS - 1, binary_column, width, STYLE_BOLD, "binary");
	page->scroll = MIN_OF(page->scroll, view->lines.count - MIN_OF(room, view->lines.count));
	page->scroll = MIN_OF(page->scroll, page->cursor);
	if (page->cursor >= page->scroll + room)
		page->scroll = page->cursor + 1 - room;
	for (size_t i = 0; i < room && page->scroll + i < view->lines.count; i++)
		draw_line(screen, view, page->scroll + i, HEADING_ROWS + (int)i, width,
			  binary_column);
	if (!view->lines.count)
		screen_put(screen, HEADING_ROWS, 0, width, STYLE_PLAIN,
			   why_empty(view, status).chars);
}

/* Of a long answer, the end is shown. */
static void draw_prompt(struct screen *screen, int row, int width, const char *question,
			const char *answer)
{
	int column = screen_put(screen, row, 0, width, STYLE_BOLD, question);
	size_t room = (size_t)MAX_OF(width - column - 1, 0), length = strlen(answer);

	column += screen_put(screen, row, column, width, STYLE_PLAIN,
			     answer + length - MIN_OF(room, length));
	screen_put(screen, row, column, 1, STYLE_INVERSE, "");
}

/* A message takes the rows that it needs above the last one, over the end of the list. */
static void draw_message(struct screen *screen, const char *message, int last_row, int width)
{
	int length = (int)strlen(message), count = MIN_OF((length + width - 1) / width, 4);
	struct text piece;

	for (int i = 0; i < count && last_row - count > HEADING_ROWS; i++) {
		snprintf(piece.chars, sizeof(piece.chars), "%.*s", width,
			 message + (ptrdiff_t)i * width);
		screen_put(screen, last_row - count + i, 0, width, STYLE_BOLD, piece.chars);
	}
}

void top_draw(struct screen *screen, struct view *view, const struct top_status *status)
{
	int rows, width;

	screen_begin(screen, &rows, &width);
	screen_put(screen, 0, 0, width, STYLE_BOLD, title(view, status).chars);
	screen_put(screen, 1, 0, width, STYLE_PLAIN, figures(view, status).chars);
	for (size_t i = 0; view->shows_help && i < ARRAY_SIZE(help); i++)
		screen_put(screen, HEADING_ROWS + (int)i, 1, width, STYLE_PLAIN, help[i]);
	if (!view->shows_help)
		draw_list(screen, view, status, rows, width);
	draw_message(screen, view->message, rows - 1, width);
	if (view->prompt == PROMPT_FILTER)
		draw_prompt(screen, rows - 1, width, "Filter: ", view_page(view)->filter);
	else if (view->prompt == PROMPT_SAVE)
		draw_prompt(screen, rows - 1, width, "Save as: ", view->path);
	else
		screen_put(screen, rows - 1, 0, width, STYLE_INVERSE,
			   view->depth ? "q quit  ? help  Esc back  Enter open  s sort  / filter  "
					 "p pause  w save"
				       : "q quit  ? help  Enter open  s sort  / filter  b group  p "
					 "pause  w save");
	screen_end(screen);
}

void top_print(FILE *out, struct view *view, const struct top_status *status)
{
	text_print(out, title(view, status).chars);
	fputc('\n', out);
	text_print(out, figures(view, status).chars);
	fputc('\n', out);
	text_print(out,
		   (view->lines.count ? column_names(view, true) : why_empty(view, status)).chars);
	fputc('\n', out);
	for (size_t i = 0; i < MIN_OF(view->lines.count, PRINTED_ROWS); i++) {
		const struct view_line *line = &view->lines.items[i];

		if (!line->row) {
			fprintf(out, "%26s%s\n", "", line->heading);
			continue;
		}
		fputs(numbers(view, line, true).chars, out);
		text_print(out, line->row->name);
		fputs(*line->row->binary ? "  " : "", out);
		text_print(out, line->row->binary);
		fputc('\n', out);
	}
}
