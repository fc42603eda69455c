#include "base/intern.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/pages.h"

/* The seed is a randomized address, so that nobody can craft a file whose keys all collide. */
static u32 hash_bytes(const void *data, size_t size)
{
	return (u32)XXH3_64bits_withSeed(data, size, (uintptr_t)hash_bytes);
}

static bool slot_holds(const struct intern *table, const struct intern_slot *slot, const void *data,
		       size_t size, u32 hash)
{
	return slot->number && slot->hash == hash && intern_size(table, slot->number - 1) == size &&
	       (!size || memcmp(intern_data(table, slot->number - 1), data, size) == 0);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct intern_slot *intern_slot(const struct intern *table, const void *data, size_t size,
				       u32 hash)
{
	for (size_t at = hash;; at++) {
		struct intern_slot *slot = &table->slots[at & (table->slot_count - 1)];

		if (!slot->number || slot_holds(table, slot, data, size, hash))
			return slot;
	}
}

static void put_slot(struct intern_slot *slots, size_t count, struct intern_slot slot)
{
	size_t at = slot.hash;

	while (slots[at & (count - 1)].number)
		at++;
	slots[at & (count - 1)] = slot;
}

static int intern_grow(struct intern *table)
{
	size_t count = MAX_OF(16, table->slot_count * 2);
	struct intern_slot *slots = pages_zeroed(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t i = 0; i < table->slot_count; i++) {
		if (table->slots[i].number)
			put_slot(slots, count, table->slots[i]);
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	return 0;
}

static inline int intern_prepare(struct intern *table, size_t size)
{
	if (table->pending.number)
		put_slot(table->slots, table->slot_count, table->pending);
	table->pending.number = 0;
	if (size > INT32_MAX || table->keys.count >= INT32_MAX)
		return -ENOMEM;
	return table->keys.count * 8 >= table->slot_count * 5 ? intern_grow(table) : 0;
}

static int intern_store(struct intern *table, const void *data, size_t size, u32 *id)
{
	struct intern_item key = { arena_copy(&table->arena, data, size), size };

	if (!key.data || vec_push(&table->keys, key))
		return -ENOMEM;
	*id = intern_count(table) - 1;
	return 0;
}

int intern_add(struct intern *table, const void *data, size_t size, u32 *id)
{
	u32 hash = hash_bytes(data, size);
	struct intern_slot *slot;

	if (intern_prepare(table, size))
		return -ENOMEM;
	slot = intern_slot(table, data, size, hash);
	if (slot->number) {
		*id = slot->number - 1;
		return 0;
	}
	if (intern_store(table, data, size, id))
		return -ENOMEM;
	*slot = (struct intern_slot){ hash, *id + 1 };
	return 1;
}

/* The slot is fetched while the caller goes on, and filled at the next addition. */
int intern_append(struct intern *table, const void *data, size_t size, u32 *id)
{
	u32 hash = hash_bytes(data, size);

	if (intern_prepare(table, size) || intern_store(table, data, size, id))
		return -ENOMEM;
	__builtin_prefetch(&table->slots[hash & (table->slot_count - 1)], 1);
	table->pending = (struct intern_slot){ hash, *id + 1 };
	return 0;
}

bool intern_find(const struct intern *table, const void *data, size_t size, u32 *id)
{
	const struct intern_slot *slot = &table->pending;
	u32 hash = hash_bytes(data, size);

	if (table->slots && !slot_holds(table, slot, data, size, hash))
		slot = intern_slot(table, data, size, hash);
	if (slot->number)
		*id = slot->number - 1;
	return slot->number;
}

void intern_reindex(struct intern *table)
{
	table->pending.number = 0;
	if (table->slots)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	for (u32 id = 0; id < intern_count(table); id++) {
		u32 hash = hash_bytes(intern_data(table, id), intern_size(table, id));

		put_slot(table->slots, table->slot_count, (struct intern_slot){ hash, id + 1 });
	}
}

size_t intern_memory(const struct intern *table)
{
	return table->arena.size + table->keys.capacity * sizeof(struct intern_item) +
	       table->slot_count * sizeof(struct intern_slot);
}

void intern_free(struct intern *table)
{
	vec_free(&table->keys);
	arena_free(&table->arena);
	free(table->slots);
	*table = (struct intern){ 0 };
}
