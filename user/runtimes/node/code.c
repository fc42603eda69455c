#include "runtimes/node/code.h"

#include "base/cursor.h"
#include "base/search.h"
#include "base/text.h"

#define MAX_PLACES 65536
#define RECENT_PLACES 32 /* that are compared with a new one */

/* The four arrays follow in this order. */
struct header {
	u32 functions, places, rows, text;
};

static u32 add_text(struct node_draft *draft, const char *text)
{
	size_t size = strlen(text) + 1, at = draft->text.count;

	if (vec_reserve(&draft->text, size)) {
		draft->failed = true;
		return 0;
	}
	memcpy(draft->text.items + at, text, size);
	draft->text.count += size;
	return (u32)at;
}

static u32 add_file(struct node_draft *draft, const char *file)
{
	vec_for_each(known, &draft->functions)
		if (!draft->failed && !strcmp(draft->text.items + known->file, file))
			return known->file;
	return add_text(draft, file);
}

u32 node_draft_function(struct node_draft *draft, const char *name, const char *file,
			u32 start_line)
{
	struct node_code_function function = { add_text(draft, name), 0, start_line };

	function.file = add_file(draft, file);
	draft->failed |= vec_push(&draft->functions, function) != 0;
	return draft->failed ? 0 : (u32)draft->functions.count - 1;
}

u32 node_draft_place(struct node_draft *draft, struct node_place place)
{
	size_t count = draft->places.count;

	for (size_t i = count; i && count - i < RECENT_PLACES; i--)
		if (!memcmp(&draft->places.items[i - 1], &place, sizeof(place)))
			return (u32)i - 1;
	if (count >= MAX_PLACES)
		return 0;
	draft->failed |= vec_push(&draft->places, place) != 0;
	return draft->failed ? 0 : (u32)count;
}

void node_draft_row(struct node_draft *draft, s64 offset, u32 place)
{
	struct node_row row = { (u32)MAX_OF(offset, 0) + 1, place };

	if (offset >= 1 << SCRIPT_POSITION_BITS)
		return;
	while (draft->rows.count &&
	       draft->rows.items[draft->rows.count - 1].position >= row.position)
		draft->rows.count--;
	if (place != (draft->rows.count ? draft->rows.items[draft->rows.count - 1].place : 0))
		draft->failed |= vec_push(&draft->rows, row) != 0;
}

/* The rows need not be aligned. */
static struct node_row row_at(const void *rows, size_t index)
{
	struct node_row row;

	memcpy(&row, (const u8 *)rows + index * sizeof(row), sizeof(row));
	return row;
}

static u32 place_at(const void *rows, size_t count, s64 position)
{
	size_t next = search_first_not(i, 0, count, row_at(rows, i).position <= position);

	return next ? row_at(rows, next - 1).place : 0;
}

u32 node_draft_place_at(const struct node_draft *draft, s64 offset)
{
	return place_at(draft->rows.items, draft->rows.count, offset + 1);
}

static int append(runtime_code *code, const void *items, size_t size)
{
	if (vec_reserve(code, size))
		return -ENOMEM;
	if (size)
		memcpy(code->items + code->count, items, size);
	code->count += size;
	return 0;
}

#define APPEND(code, vec) append(code, (vec).items, (vec).count * sizeof(*(vec).items))

int node_draft_write(const struct node_draft *draft, runtime_code *code)
{
	struct header header = { (u32)draft->functions.count, (u32)draft->places.count,
				 (u32)draft->rows.count, (u32)draft->text.count };

	return draft->failed || append(code, &header, sizeof(header)) ||
			       APPEND(code, draft->functions) || APPEND(code, draft->places) ||
			       APPEND(code, draft->rows) || APPEND(code, draft->text)
		       ? -ENOMEM
		       : 0;
}

void node_draft_free(struct node_draft *draft)
{
	vec_free(&draft->functions);
	vec_free(&draft->places);
	vec_free(&draft->rows);
	vec_free(&draft->text);
}

static bool item_at(struct cursor items, u32 index, void *item, size_t size)
{
	cursor_take(&items, index * size);
	items = cursor_take(&items, size);
	if (!items.failed)
		memcpy(item, items.at, size);
	return !items.failed;
}

/* A copy that is valid UTF-8, or NULL. */
static char *text_at(struct cursor text, u32 offset, struct arena *arena)
{
	char *valid, *copy;

	cursor_take(&text, offset);
	valid = text_to_utf8(text.at, strnlen((const char *)text.at, (size_t)(text.end - text.at)));
	copy = valid ? arena_strdup(arena, valid) : NULL;
	free(valid);
	return copy;
}

int node_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
		       struct source_lines *lines)
{
	struct cursor rest = { code, (const u8 *)code + size, false }, functions, places, rows,
		      text;
	struct node_place place;
	struct header header;

	if (!item_at(cursor_take(&rest, sizeof(header)), 0, &header, sizeof(header)))
		return -EBADMSG;
	functions = cursor_take(&rest, header.functions * sizeof(struct node_code_function));
	places = cursor_take(&rest, header.places * sizeof(place));
	rows = cursor_take(&rest, header.rows * sizeof(struct node_row));
	text = cursor_take(&rest, header.text);
	if (rest.failed)
		return -EBADMSG;

	lines->count = 0;
	for (u32 at = place_at(rows.at, header.rows, position); at != NODE_NO_CALLER;
	     at = place.caller) {
		struct node_code_function function;
		struct source_line line;

		if (!item_at(places, at, &place, sizeof(place)) ||
		    !item_at(functions, place.function, &function, sizeof(function)) ||
		    (place.caller >= at && place.caller != NODE_NO_CALLER)) {
			lines->count = 0;
			return -EBADMSG;
		}
		if (lines->count == MAX_INLINE_DEPTH && place.caller != NODE_NO_CALLER)
			continue;
		line = (struct source_line){ .name = text_at(text, function.name, arena),
					     .file = text_at(text, function.file, arena),
					     .line = place.line,
					     .start_line = function.start_line };
		if (!line.name || !line.file)
			return -ENOMEM;
		line.system_name = line.name;
		source_lines_add(lines, line);
	}
	return 0;
}
