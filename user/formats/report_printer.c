#include "formats/report_printer.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "analysis/brief.h"
#include "analysis/describe.h"
#include "base/text.h"

void print_style(const struct printer *printer, const char *code)
{
	if (printer->report->options->colour)
		fprintf(printer->out, "\033[%sm", code ?: "0");
}

/*
 * Returns how many bytes of the text fit in `*columns`, and sets that to the columns that they
 * take.
 */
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

size_t text_width(const char *text)
{
	char *safe = text_to_printable(text);
	size_t columns = SIZE_MAX;

	fit(safe ?: "", &columns);
	free(safe);
	return columns;
}

size_t print_text(struct printer *printer, const char *text, size_t room)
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

size_t print_function(struct printer *printer, const char *name, size_t room)
{
	char *brief = text_width(name) > room ? name_brief(name) : NULL;
	const char *shown = brief ?: name, *scope;
	size_t used;

	/* A text never takes more columns than it has bytes, so comparing bytes is safe. */
	for (const char *end = shown + strlen(shown);
	     brief && (size_t)(end - shown) > room && (scope = strstr(shown, "::"));)
		shown = scope + 2;
	used = print_text(printer, shown, room);
	free(brief);
	return used;
}

size_t print_path(struct printer *printer, const char *path, size_t room)
{
	const char *end = path + strlen(path), *slash;

	while ((size_t)(end - path) > room && (slash = strchr(path, '/')))
		path = slash + 1;
	if ((size_t)(end - path) <= room || room <= strlen(ELLIPSIS))
		return print_text(printer, path, room);
	/* The end has the line's number. Start at a whole character. */
	for (path = end - (room - strlen(ELLIPSIS)); (*path & 0xc0) == 0x80;)
		path++;
	fputs(ELLIPSIS, printer->out);
	return strlen(ELLIPSIS) + print_text(printer, path, room - strlen(ELLIPSIS));
}

void print_line(struct printer *printer, const char *code, const char *format, ...)
{
	char line[1200], *rest;
	size_t used = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	print_style(printer, code);
	for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (used) {
			/* An option stays with its value, so that they can be pasted. */
			size_t value =
				text_starts_with(word, "--") && *rest ? 1 + strcspn(rest, " ") : 0;
			bool fits = used + 1 + text_width(word) + value <= printer->width;

			fputc(fits ? ' ' : '\n', printer->out);
			used = fits ? used + 1 : 0;
		}
		used += print_text(printer, word, printer->width);
	}
	print_style(printer, NULL);
	fputc('\n', printer->out);
}

double percent(s64 part, s64 whole)
{
	return whole ? 100 * (double)part / fabs((double)whole) : 0;
}

s64 reference_total(const struct selection *selection)
{
	if (!selection->has_base)
		return selection->all.value;
	return selection_scale(selection, selection->kept.base) ?: selection->kept.value;
}

struct cell amount_cell(const struct printer *printer, s64 value, bool is_change)
{
	const struct report *report = printer->report;
	struct amount_text amount =
		printer->selection->by_rate
			? describe_rate(report_per_second(report, value), report->unit)
			: describe_amount(value, report->unit);
	struct cell cell = { 0 };

	snprintf(cell.text, sizeof(cell.text), "%s%s", is_change && value > 0 ? "+" : "",
		 amount.text);
	return cell;
}

struct cell percent_cell(const struct printer *printer, s64 value)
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
