/* A hash table from any 64-bit key to a number or a pointer. Starts as all zeroes. */
#pragma once

#include "base/util.h"

struct map_entry {
	u64 key;
	union {
		u64 value;
		void *pointer;
	};
};

struct map {
	struct map_entry *entries;
	u8 *used;
	size_t count, capacity;
};

/* A pointer to an entry is valid until the next insertion or removal. */
struct map_entry *map_find(const struct map *map, u64 key);
/* Finds the entry, or adds one whose value is 0. NULL when memory has run out. */
struct map_entry *map_insert(struct map *map, u64 key);
/* Grows at once to hold `count` entries. If memory is lacking, a later insertion says so. */
void map_expect(struct map *map, size_t count);
/*
 * Prefetches the memory that a search for `key` will read. It helps maps that are too large for the
 * CPU's caches.
 */
void map_prefetch(const struct map *map, u64 key);
void map_remove(struct map *map, u64 key);
/* Empties the map, and keeps its memory. */
void map_clear(struct map *map);
void map_free(struct map *map);

/*
 * The slot for `key` in a cache of 2^bits slots. The hash is not seeded, so use it only where a
 * collision costs no more than a cache miss.
 */
static inline size_t cache_slot(u64 key, unsigned int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* The pointer stored for `key`, or NULL. */
static inline void *map_get(const struct map *map, u64 key)
{
	struct map_entry *entry = map_find(map, key);

	return entry ? entry->pointer : NULL;
}

/* Iterates in an order that differs from run to run. Do not add or remove keys while iterating. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry *entry = map_next(map, NULL); entry; (entry) = map_next(map, entry))
/* NOLINTEND(bugprone-macro-parentheses) */
