#include "formats/lines.h"

#include <inttypes.h>

#define MAX_LINE ((size_t)MAX_LINE_MIB << 20)
#define BOM "\xef\xbb\xbf"
/* Searching in steps keeps the search for LF from crossing a whole file that has only CR. */
#define SEARCH_STEP 512

/* The first CR or LF, or the end of the text. */
static const u8 *find_break(struct span text)
{
	for (const u8 *at = text.start; at < text.end;) {
		size_t size = MIN_OF((size_t)(text.end - at), SEARCH_STEP);
		const u8 *newline = memchr(at, '\n', size);
		const u8 *found = memchr(at, '\r', newline ? (size_t)(newline - at) : size);

		if (found || newline)
			return found ?: newline;
		at += size;
	}
	return text.end;
}

bool lines_cut(struct span *text, struct span *line)
{
	if (!span_size(*text))
		return false;
	*line = (struct span){ text->start, find_break(*text) };
	text->start = line->end;
	if (!span_cut_prefix(text, "\r\n") && span_size(*text))
		text->start++;
	span_cut_prefix(line, BOM);
	return true;
}

int lines_next(struct lines *lines, struct span *line, struct ktally_error *err)
{
	for (size_t wanted = SEARCH_STEP;; wanted *= 2) {
		const u8 *data;
		ssize_t got = input_peek(lines->input, wanted, &data, err);
		struct span rest;

		if (got <= 0)
			return (int)got;
		rest = (struct span){ data, data + got };
		if (!lines_cut(&rest, line))
			return 0;
		if (span_size(*line) > MAX_LINE)
			return error_set(err, -EFBIG,
					 "%s: line %" PRIu64 " is longer than the limit of %d MiB",
					 input_name(lines->input), lines->number + 1, MAX_LINE_MIB);
		/* With nothing after it, the line may go on, or its CR may be half of a CRLF. */
		if (!span_size(rest) && (size_t)got == wanted)
			continue;
		lines->number++;
		lines->unterminated = line->end == rest.start;
		input_consume(lines->input, (size_t)(rest.start - data));
		return 1;
	}
}

bool bytes_are_text(const u8 *data, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (data[i] < ' ' && !byte_is_space(data[i]))
			return false;
	}
	return true;
}
