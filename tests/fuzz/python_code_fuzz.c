/* Names a frame from a code object as BPF sends it. The first two bytes are the frame's position.
 */
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "runtimes/python/code.h"

static bool is_utf8(const char *text)
{
	return !u8_check((const u8 *)text, strlen(text));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct source_lines lines;
	const struct source_line *line = &lines.items[0];
	struct arena arena = { 0 };
	u16 position;

	if (size < sizeof(position))
		return 0;
	memcpy(&position, data, sizeof(position));
	if (!python_describe_code(data + sizeof(position), size - sizeof(position), position,
				  &arena, &lines) &&
	    (!*line->name || !is_utf8(line->name) || !is_utf8(line->file) ||
	     line->line > INT32_MAX))
		abort();
	arena_free(&arena);
	return 0;
}
