#include "runtimes/ruby/code.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "bpf/runtimes/ruby/types.h"

/* The size of the "block in " or "block (2 levels) in " that a label starts with, or 0. */
static int block_prefix_size(const char *label)
{
	const char *in = strncmp(label, "block ", strlen("block ")) ? NULL : strstr(label, " in ");

	return in ? (int)(in + strlen(" in ") - label) : 0;
}

/* A class that no constant leads to has a temporary name, which may not look like a constant's. */
static bool is_permanent(const char *name)
{
	if (!isupper((u8)*name) && isascii(*name))
		return false;
	for (; *name; name++)
		if (isascii(*name) && !isalnum((u8)*name) && *name != '_' && *name != ':')
			return false;
	return true;
}

static int describe(const struct ruby_code *header, char *const texts[RUBY_PARTS], u32 line,
		    struct arena *arena, struct source_lines *lines)
{
	const char *label = texts[RUBY_LABEL], *path = texts[RUBY_PATH];
	const char *owner = is_permanent(texts[RUBY_OWNER]) ? texts[RUBY_OWNER] : "";
	const char *separator = !*owner ? "" : header->singleton ? "." : "#";
	size_t name_size = strlen(owner) + strlen(separator) + strlen(label) + 1;
	char *name = arena_alloc(arena, name_size + strlen(path) + 1);
	int prefix = block_prefix_size(label);

	if (!name)
		return -ENOMEM;
	snprintf(name, name_size, "%.*s%s%s%s", prefix, label, owner, separator, label + prefix);
	memcpy(name + name_size, path, strlen(path) + 1);
	lines->items[0] = (struct source_line){
		.system_name = name,
		.name = name,
		.file = *path ? name + name_size : NULL,
		.line = line,
		.start_line = (u32)MAX_OF(header->first_line, 0),
	};
	lines->count = 1;
	return 0;
}

int ruby_describe_code(const void *code, size_t size, u32 line, struct arena *arena,
		       struct source_lines *lines)
{
	char *texts[RUBY_PARTS] = { 0 };
	struct ruby_code header;
	size_t at = sizeof(header);
	int ret = 0;

	if (size < sizeof(header))
		return -EBADMSG;
	memcpy(&header, code, sizeof(header));
	if (!header.sizes[RUBY_LABEL])
		return -EBADMSG;
	for (size_t i = 0; !ret && i < RUBY_PARTS; at += header.sizes[i++]) {
		if (header.sizes[i] > size - at)
			ret = -EBADMSG;
		else if (!(texts[i] = text_to_utf8((const u8 *)code + at, header.sizes[i])))
			ret = -ENOMEM;
	}
	if (!ret)
		ret = describe(&header, texts, line, arena, lines);
	for (size_t i = 0; i < RUBY_PARTS; i++)
		free(texts[i]);
	return ret;
}
