/* The names that have been found in one binary, kept so that asking again costs little. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "server/reply.h"

/* Starts as all zeroes. */
struct name_cache {
	struct map results;	     /* by address */
	VEC(struct name_line) lines; /* with the ids of strings in place of offsets */
	struct intern strings;
	u64 last_result;
	struct map
		demangled; /* from the id of a mangled name to that of its plain form, plus one */
};

static inline bool name_cache_has(const struct name_cache *cache, u64 address)
{
	return map_find(&cache->results, address);
}

/* Copies the lines, and demangles their names. Gives 0 or -ENOMEM. */
int name_cache_add(struct name_cache *cache, u64 address, const struct source_lines *lines);

/* Gives the address the lines that were added last. */
int name_cache_repeat(struct name_cache *cache, u64 address);

/* Makes the parts of an answer to REQUEST_NAMES. All the addresses must be in the cache. */
int name_cache_answer(const struct name_cache *cache, const u64 *addresses, size_t count,
		      struct reply *reply);

size_t name_cache_memory(const struct name_cache *cache);
void name_cache_free(struct name_cache *cache);
