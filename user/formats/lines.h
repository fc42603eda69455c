/*
 * Splits text into lines, for the text formats. A line may end in LF, CRLF or CR. Any line may
 * start with a byte order mark, because files get concatenated.
 */
#pragma once

#include "base/input.h"
#include "formats/span.h"

#define MAX_LINE_MIB 4

/* Set `input`, and leave the rest as zeroes. */
struct lines {
	struct input *input;
	u64 number;	   /* of the line that was returned last; the first is 1 */
	bool unterminated; /* the input ended within that line */
};

/*
 * Returns 1 with a line, 0 at the end of the input, or a negative code. The line comes without its
 * line break, and is valid until the next call.
 */
int lines_next(struct lines *lines, struct span *line, struct ktally_error *err);

/* Removes the first line from text that is in memory already. False if no text is left. */
bool lines_cut(struct span *text, struct span *line);

/* Whether the bytes hold no control character other than white space. */
bool bytes_are_text(const u8 *data, size_t size);
