/*
 * Gives each distinct byte string an id: 0, 1, 2... in order of first appearance. A table starts as
 * all zeroes. A struct that is used as a key must have no padding.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct intern_item {
	const void *data;
	size_t size;
};

/* With the hash at hand, a search fetches no key but the one that it is looking for. */
struct intern_slot {
	u32 hash;
	u32 number; /* the id plus 1; 0 in a free slot */
};

struct intern {
	VEC(struct intern_item) keys;
	struct arena arena;
	struct intern_slot *slots;
	size_t slot_count;
	struct intern_slot pending; /* what intern_append() has not put in a slot yet */
};

/* Returns 1 if the key is new, 0 if it is known, or -ENOMEM. */
int intern_add(struct intern *table, const void *data, size_t size, u32 *id);
/* For a key that is known to be new. It does not wait for memory. Gives 0 or -ENOMEM. */
int intern_append(struct intern *table, const void *data, size_t size, u32 *id);
bool intern_find(const struct intern *table, const void *data, size_t size, u32 *id);
/* Call it after changing stored keys in place. They must still be distinct. */
void intern_reindex(struct intern *table);
size_t intern_memory(const struct intern *table);
void intern_free(struct intern *table);

static inline u32 intern_count(const struct intern *table)
{
	return (u32)table->keys.count;
}

/* The stored key: aligned to 8, followed by a NUL, and valid until the table is freed. */
static inline const void *intern_data(const struct intern *table, u32 id)
{
	return table->keys.items[id].data;
}

static inline size_t intern_size(const struct intern *table, u32 id)
{
	return table->keys.items[id].size;
}
