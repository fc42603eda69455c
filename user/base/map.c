#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

/* The seed is the table's address, so that nobody can craft a file whose keys all collide. */
static size_t map_home(const struct map *map, u64 key)
{
	u64 hash = (key ^ (uintptr_t)map->entries) * 0x9e3779b97f4a7c15;

	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return (hash ^ hash >> 32) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static size_t map_slot(const struct map *map, u64 key)
{
	size_t slot = map_home(map, key);

	while (map->used[slot] && map->entries[slot].key != key)
		slot = (slot + 1) & (map->capacity - 1);
	return slot;
}

static bool map_grow(struct map *map, size_t capacity)
{
	struct map larger = { .count = map->count, .capacity = capacity };

	larger.entries = pages_zeroed(larger.capacity, sizeof(*larger.entries) + 1);
	if (!larger.entries)
		return false;
	larger.used = (u8 *)(larger.entries + larger.capacity);
	map_for_each(entry, map) {
		size_t slot = map_slot(&larger, entry->key);

		larger.entries[slot] = *entry;
		larger.used[slot] = 1;
	}
	free(map->entries);
	*map = larger;
	return true;
}

struct map_entry *map_find(const struct map *map, u64 key)
{
	size_t slot;

	if (!map->count)
		return NULL;
	slot = map_slot(map, key);
	return map->used[slot] ? &map->entries[slot] : NULL;
}

struct map_entry *map_insert(struct map *map, u64 key)
{
	size_t slot;

	if (map->count * 4 >= map->capacity * 3 && !map_grow(map, MAX_OF(8, map->capacity * 2)))
		return map_find(map, key);
	slot = map_slot(map, key);
	if (!map->used[slot]) {
		map->used[slot] = 1;
		map->entries[slot] = (struct map_entry){ .key = key };
		map->count++;
	}
	return &map->entries[slot];
}

void map_expect(struct map *map, size_t count)
{
	size_t capacity = MAX_OF(8, map->capacity);

	while (capacity / 4 * 3 < count && capacity <= SIZE_MAX / 2)
		capacity *= 2;
	if (capacity > map->capacity)
		map_grow(map, capacity);
}

void map_prefetch(const struct map *map, u64 key)
{
	size_t slot;

	if (!map->capacity)
		return;
	slot = map_home(map, key);
	__builtin_prefetch(&map->used[slot]);
	__builtin_prefetch(&map->entries[slot]);
}

void map_remove(struct map *map, u64 key)
{
	const struct map_entry *entry = map_find(map, key);
	size_t mask = map->capacity - 1, hole;

	if (!entry)
		return;
	/* Move later entries back into the hole, or a search for them would stop at it. */
	hole = (size_t)(entry - map->entries);
	for (size_t slot = (hole + 1) & mask; map->used[slot]; slot = (slot + 1) & mask) {
		size_t home = map_home(map, map->entries[slot].key);

		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			map->entries[hole] = map->entries[slot];
			hole = slot;
		}
	}
	map->used[hole] = 0;
	map->count--;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->used, 0, map->capacity);
	map->count = 0;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
	size_t slot = previous ? (size_t)(previous - map->entries) + 1 : 0;

	for (; slot < map->capacity; slot++) {
		if (map->used[slot])
			return &map->entries[slot];
	}
	return NULL;
}
