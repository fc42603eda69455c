/* Prints the pieces of a report for people: untrusted text within a width, figures and colours. */
#pragma once

#include "formats/report_parts.h"

#define BOLD "1"
#define FAINT "2"
#define RED "31"
#define YELLOW "33"
#define BLUE "34"

#define ELLIPSIS "..."
#define GAP 2

struct cell {
	char text[40];
	const char *style;
};

struct printer {
	const struct report *report;
	const struct selection *selection;
	FILE *out;
	bool failed; /* memory has run out */
	size_t width;
};

/* Starts one of the styles above, or with NULL ends it. */
void print_style(const struct printer *printer, const char *code);
size_t text_width(const char *text);

/* Prints untrusted text, cut to at most `room` columns. Returns the columns that it took. */
size_t print_text(struct printer *printer, const char *text, size_t room);

/*
 * Like print_text(), but a name that is too long first loses its signature, and then its outer
 * scopes.
 */
size_t print_function(struct printer *printer, const char *name, size_t room);
/* Like print_text(), but a path that is too long loses its folders, and then its start. */
size_t print_path(struct printer *printer, const char *path, size_t room);

/* A line of the header or footer, wrapped at spaces. */
PRINTF_LIKE(3, 4)
void print_line(struct printer *printer, const char *code, const char *format, ...);

double percent(s64 part, s64 whole);

/* Changes are shares of what the filters keep of the base, as in "5% slower". */
s64 reference_total(const struct selection *selection);
struct cell amount_cell(const struct printer *printer, s64 value, bool is_change);
struct cell percent_cell(const struct printer *printer, s64 value);
