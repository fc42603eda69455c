#include "server/name_cache.h"

#include <string.h>

#include "symbols/demangle.h"

/* A result's lowest bits count its lines. The others give the first line or, if none, the inset. */
#define COUNT_BITS 8
_Static_assert(MAX_INLINE_DEPTH < 1 << COUNT_BITS, "the count fits");

#define LOOK_AHEAD 8

/* An answer in the making. It has each string once. */
struct packer {
	const struct name_cache *cache;
	VEC(struct name_result) results;
	VEC(struct name_line) lines;
	VEC(char) text;
	struct map offsets; /* from a string's id to its offset in the text, plus one */
	u64 last_kept;
};

static int add_string(struct name_cache *cache, const char *text, u32 *id)
{
	text = text ? text : "";
	return intern_add(&cache->strings, text, strnlen(text, MAX_NAME_SIZE - 1), id) < 0 ? -ENOMEM
											   : 0;
}

/* Many addresses share a function, and demangling costs more than all the rest of an answer. */
static int add_demangled(struct name_cache *cache, u32 mangled, const char *text, u32 *id)
{
	struct map_entry *known = map_insert(&cache->demangled, mangled);
	char buffer[MAX_NAME_SIZE];

	if (!known)
		return -ENOMEM;
	/* The id is that of the first bytes, which very long names may share. */
	if (known->value && intern_size(&cache->strings, mangled) < MAX_NAME_SIZE - 1) {
		*id = (u32)known->value - 1;
		return 0;
	}
	if (add_string(cache, demangle(text, buffer), id))
		return -ENOMEM;
	known->value = *id + 1;
	return 0;
}

int name_cache_add(struct name_cache *cache, const struct source_lines *lines)
{
	u64 result =
		(lines->count ? cache->lines.count : lines->inset) << COUNT_BITS | lines->count;

	for (size_t i = 0; i < lines->count; i++) {
		const struct source_line *line = &lines->items[i];
		struct name_line kept = { .line = line->line, .start_line = line->start_line };

		if (add_string(cache, line->system_name, &kept.system_name) ||
		    (line->name ? add_string(cache, line->name, &kept.name)
				: add_demangled(cache, kept.system_name, line->system_name,
						&kept.name)) ||
		    add_string(cache, line->file, &kept.file) || vec_push(&cache->lines, kept))
			return -ENOMEM;
	}
	cache->last_result = result;
	return 0;
}

static int find_result(struct name_cache *cache, u64 address, name_finder *find, void *context,
		       u64 *result)
{
	size_t known = cache->results.count;
	struct map_entry *entry = map_insert(&cache->results, address);
	int status;

	if (!entry)
		return -ENOMEM;
	if (cache->results.count > known) {
		status = find(context, address);
		if (status) {
			map_remove(&cache->results, address);
			return status;
		}
		entry->value = cache->last_result;
	}
	*result = entry->value;
	return 0;
}

/* Replaces a string's id by its offset in the text. */
static int pack_string(struct packer *packer, u32 *string)
{
	const struct intern *strings = &packer->cache->strings;
	struct map_entry *entry = map_insert(&packer->offsets, *string);
	size_t size = intern_size(strings, *string) + 1;

	if (!entry)
		return -ENOMEM;
	if (!entry->value) {
		if (packer->text.count + size > UINT32_MAX || vec_reserve(&packer->text, size))
			return -ENOMEM;
		memcpy(packer->text.items + packer->text.count, intern_data(strings, *string),
		       size);
		entry->value = packer->text.count + 1;
		packer->text.count += size;
	}
	*string = (u32)(entry->value - 1);
	return 0;
}

static int pack_result(struct packer *packer, u64 kept)
{
	u64 rest = kept >> COUNT_BITS;
	struct name_result result = { .first_line = (u32)packer->lines.count,
				      .line_count = kept & ((1 << COUNT_BITS) - 1) };

	if (packer->results.count && kept == packer->last_kept) {
		result = packer->results.items[packer->results.count - 1];
		return vec_push(&packer->results, result);
	}
	packer->last_kept = kept;
	if (!result.line_count)
		result.inset = (u32)rest;
	for (u32 i = 0; i < result.line_count; i++) {
		struct name_line line = packer->cache->lines.items[rest + i];

		if (pack_string(packer, &line.system_name) || pack_string(packer, &line.name) ||
		    pack_string(packer, &line.file) || vec_push(&packer->lines, line))
			return -ENOMEM;
	}
	return vec_push(&packer->results, result);
}

int name_cache_answer(struct name_cache *cache, const u64 *addresses, size_t count,
		      name_finder *find, void *context, struct reply *reply)
{
	struct packer packer = { .cache = cache };
	int status = 0;

	map_expect(&cache->results, count);
	for (size_t i = 0; i < count && !status; i++) {
		u64 result = 0;

		map_prefetch(&cache->results, addresses[MIN_OF(i + LOOK_AHEAD, count - 1)]);
		status = find_result(cache, addresses[i], find, context, &result)
				 ?: pack_result(&packer, result);
	}
	map_free(&packer.offsets);
	reply->parts[PART_RESULTS] = packer.results.items;
	reply->answer.sizes[PART_RESULTS] = packer.results.count * sizeof(struct name_result);
	reply->parts[PART_LINES] = packer.lines.items;
	reply->answer.sizes[PART_LINES] = packer.lines.count * sizeof(struct name_line);
	reply->parts[PART_TEXT] = packer.text.items;
	reply->answer.sizes[PART_TEXT] = packer.text.count;
	return status;
}

size_t name_cache_memory(const struct name_cache *cache)
{
	return (cache->results.capacity + cache->demangled.capacity) *
		       (sizeof(struct map_entry) + 1) +
	       cache->lines.capacity * sizeof(struct name_line) + intern_memory(&cache->strings);
}

void name_cache_free(struct name_cache *cache)
{
	map_free(&cache->results);
	map_free(&cache->demangled);
	vec_free(&cache->lines);
	intern_free(&cache->strings);
}
