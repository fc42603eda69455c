#include "runtimes/java/code.h"

#include "base/cursor.h"

static int append(runtime_code *code, const void *bytes, size_t size)
{
	if (!size)
		return 0;
	if (vec_reserve(code, size))
		return -ENOMEM;
	memcpy(code->items + code->count, bytes, size);
	code->count += size;
	return 0;
}

int java_code_add(runtime_code *code, struct java_call call, const char *name, const char *file,
		  const struct java_line *lines)
{
	if (append(code, &call, sizeof(call)) || append(code, name, strlen(name) + 1) ||
	    append(code, file, strlen(file) + 1))
		return -ENOMEM;
	return append(code, lines, call.line_count * sizeof(*lines));
}

/* Chooses among equal starts as HotSpot does, so that lines agree with Java's own traces. */
u16 java_line_at(const void *lines, size_t count, u32 index)
{
	struct java_line best = { 0 }, line;

	for (size_t i = 0; i < count; i++) {
		memcpy(&line, (const u8 *)lines + i * sizeof(line), sizeof(line));
		if (line.index == index)
			return line.line;
		if (line.index < index && line.index >= best.index)
			best = line;
	}
	return best.line;
}

static const char *take_text(struct cursor *rest)
{
	size_t size = strnlen((const char *)rest->at, (size_t)(rest->end - rest->at));

	return (const char *)cursor_take(rest, size + 1).at;
}

int java_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
		       struct source_lines *lines)
{
	struct cursor rest = { code, (const u8 *)code + size, false };

	lines->count = 0;
	for (;;) {
		const u8 *header = cursor_take(&rest, sizeof(struct java_call)).at;
		const char *name = take_text(&rest), *file = take_text(&rest);
		struct source_line line = { 0 };
		struct java_call call;
		const u8 *table;

		if (rest.failed || !*name)
			break;
		memcpy(&call, header, sizeof(call));
		table = cursor_take(&rest, call.line_count * sizeof(struct java_line)).at;
		if (rest.failed)
			break;
		line.name = line.system_name = arena_strdup(arena, name);
		line.file = *file ? arena_strdup(arena, file) : NULL;
		if (!line.name || (*file && !line.file))
			return -ENOMEM;
		line.start_line = call.first_line;
		line.line = call.line_count && position
				    ? java_line_at(table, call.line_count, position - 1)
				    : call.line;
		source_lines_add(lines, line);
		if (cursor_done(&rest))
			return 0;
	}
	lines->count = 0;
	return -EBADMSG;
}
