#include "runtimes/named_code.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

#include "base/cursor.h"

#define REPLACEMENT_SIZE 3 /* of U+FFFD, which is the most that one byte can turn into */
#define INCOMPLETE (-2)	   /* from u8_mbtoucr() */

/* A text that has reached its limit may have been cut in the middle of a character. */
static size_t without_cut_character(const u8 *bytes, size_t size)
{
	const u8 *bad = u8_check(bytes, size);
	ucs4_t unused;

	return bad && u8_mbtoucr(&unused, bad, size - (size_t)(bad - bytes)) == INCOMPLETE
		       ? (size_t)(bad - bytes)
		       : size;
}

static char *read_text(struct cursor part, size_t limit, enum other_encoding encoding,
		       struct arena *arena)
{
	size_t size = strnlen((const char *)part.at, (size_t)(part.end - part.at));
	u8 *text, *out;
	bool is_latin_1;

	if (size == limit)
		size = without_cut_character(part.at, size);
	is_latin_1 = encoding == ENCODING_LATIN_1 && u8_check(part.at, size);
	text = out = arena_alloc(arena, REPLACEMENT_SIZE * size + 1);
	if (!text)
		return NULL;
	for (size_t at = 0; at < size;) {
		ucs4_t character = part.at[at];

		/* This gives the replacement character for bytes that are not valid. */
		at += is_latin_1 ? 1 : (size_t)u8_mbtouc(&character, part.at + at, size - at);
		out += u8_uctomb(out, character, 4);
	}
	*out = '\0';
	return (char *)text;
}

int code_names_read(const void *code, size_t size, enum other_encoding encoding,
		    struct arena *arena, struct code_names *names)
{
	struct cursor rest = { code, (const u8 *)code + size, false }, scope, name, file;
	struct named_code header;

	if (cursor_take(&rest, sizeof(header)).failed)
		return -EBADMSG;
	memcpy(&header, code, sizeof(header));
	scope = cursor_take(&rest, header.sizes[NAMED_SCOPE]);
	name = cursor_take(&rest, header.sizes[NAMED_NAME]);
	file = cursor_take(&rest, header.sizes[NAMED_FILE]);
	if (rest.failed)
		return -EBADMSG;
	*names = (struct code_names){
		.kind = header.kind,
		.start_line = header.start_line <= INT32_MAX ? header.start_line : 0,
		.scope = read_text(scope, NAMED_MAX_NAME_SIZE, encoding, arena),
		.name = read_text(name, NAMED_MAX_NAME_SIZE, encoding, arena),
		.file = read_text(file, NAMED_MAX_FILE_SIZE, ENCODING_UNKNOWN, arena),
	};
	return names->scope && names->name && names->file ? 0 : -ENOMEM;
}

int code_names_describe(const struct code_names *names, const char *const pieces[3], u32 position,
			struct arena *arena, struct source_lines *lines)
{
	size_t size = strlen(pieces[0]) + strlen(pieces[1]) + strlen(pieces[2]) + 1;
	char *name = arena_alloc(arena, size);

	if (!name)
		return -ENOMEM;
	snprintf(name, size, "%s%s%s", pieces[0], pieces[1], pieces[2]);
	lines->items[0] = (struct source_line){ .system_name = name, .name = name };
	/* A line means nothing without its file. */
	if (*names->file) {
		lines->items[0].file = names->file;
		lines->items[0].line = position;
		lines->items[0].start_line = names->start_line;
	}
	lines->count = 1;
	return 0;
}
