/* Names a frame from a method as BPF sends it. */
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "runtimes/ruby/code.h"

static bool is_utf8(const char *text)
{
	return !u8_check((const u8 *)text, strlen(text));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct source_lines lines;
	const struct source_line *line = &lines.items[0];
	struct arena arena = { 0 };

	if (!ruby_describe_code(data, size, 1, &arena, &lines) &&
	    (!*line->name || !is_utf8(line->name) || (line->file && !is_utf8(line->file))))
		abort();
	arena_free(&arena);
	return 0;
}
