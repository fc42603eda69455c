/*
 * Numbers distinct byte strings 0, 1, 2... in order of first appearance. Starts as all zeroes.
 * A struct used as a key must have no padding.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct intern_item {
	const void *data;
	u32 size, hash;
};

struct intern {
	VEC(struct intern_item) keys;
	struct arena arena;
	u32 *slots; /* id + 1, or 0 */
	size_t slot_count;
};

/* Returns 1 if the key is new, 0 if it is known, or -ENOMEM. */
int intern_add(struct intern *table, const void *data, size_t size, u32 *id);
bool intern_find(const struct intern *table, const void *data, size_t size, u32 *id);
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
