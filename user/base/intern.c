#include "base/intern.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Address randomization seeds the hash, so that a file cannot be shaped to collide. */
static u32 hash_bytes(const void *data, size_t size)
{
	return (u32)XXH3_64bits_withSeed(data, size, (uintptr_t)hash_bytes);
}

/* The slot that holds the key, or the free one where it belongs. */
static u32 *intern_slot(const struct intern *table, const void *data, size_t size, u32 hash)
{
	for (size_t at = hash;; at++) {
		u32 *slot = &table->slots[at & (table->slot_count - 1)];
		const struct intern_item *key;

		if (!*slot)
			return slot;
		key = &table->keys.items[*slot - 1];
		if (key->hash == hash && key->size == size &&
		    (!size || memcmp(key->data, data, size) == 0))
			return slot;
	}
}

static int intern_grow(struct intern *table)
{
	size_t count = MAX_OF(16, table->slot_count * 2);
	u32 *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (u32 id = 0; id < table->keys.count; id++) {
		size_t at = table->keys.items[id].hash;

		while (slots[at & (count - 1)])
			at++;
		slots[at & (count - 1)] = id + 1;
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	return 0;
}

int intern_add(struct intern *table, const void *data, size_t size, u32 *id)
{
	struct intern_item key = { .size = (u32)size, .hash = hash_bytes(data, size) };
	u32 *slot;

	if (size > INT32_MAX || table->keys.count >= INT32_MAX)
		return -ENOMEM;
	if (table->keys.count * 2 >= table->slot_count && intern_grow(table))
		return -ENOMEM;
	slot = intern_slot(table, data, size, key.hash);
	if (*slot) {
		*id = *slot - 1;
		return 0;
	}
	key.data = arena_copy(&table->arena, data, size);
	if (!key.data || vec_push(&table->keys, key))
		return -ENOMEM;
	*slot = (u32)table->keys.count;
	*id = *slot - 1;
	return 1;
}

bool intern_find(const struct intern *table, const void *data, size_t size, u32 *id)
{
	const u32 *slot;

	if (!table->slots)
		return false;
	slot = intern_slot(table, data, size, hash_bytes(data, size));
	if (*slot)
		*id = *slot - 1;
	return *slot;
}

void intern_free(struct intern *table)
{
	vec_free(&table->keys);
	arena_free(&table->arena);
	free(table->slots);
	*table = (struct intern){ 0 };
}
