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

/* Finds the lines of an address that is not in the cache. Gives 0 or a negative code. */
typedef int name_finder(void *context, u64 address);

/*
 * For a finder: copies the address's lines, and demangles their names. Gives 0 or -ENOMEM. If a
 * finder does not call this, the address gets the lines that were added last.
 */
int name_cache_add(struct name_cache *cache, const struct source_lines *lines);

/* Makes the parts of an answer to REQUEST_NAMES. */
int name_cache_answer(struct name_cache *cache, const u64 *addresses, size_t count,
		      name_finder *find, void *context, struct reply *reply);

size_t name_cache_memory(const struct name_cache *cache);
void name_cache_free(struct name_cache *cache);
