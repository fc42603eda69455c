/*
 * The kernel memory that holds the unwind tables. It is filled from the front, and starts small:
 * the kernel zeroes a new map, and at full size that would be most of a short recording's cost.
 */
#pragma once

#include "capture/engine.h"

struct pool {
	struct engine *engine;
	int fd; /* valid if there are slots */
	u32 slots, used;
};

static inline size_t pool_slots_for(size_t bytes)
{
	return (bytes + sizeof(union pool_slot) - 1) / sizeof(union pool_slot);
}

/* Makes the first map now, because putting a map in place blocks for tens of milliseconds. */
void pool_init(struct pool *pool, struct engine *engine);
/* Whether it can take that many more slots without passing its limit. */
bool pool_has_room(const struct pool *pool, size_t slots);
/* Copies the data into the pool, and gives the index of the copy's first slot. */
bool pool_append(struct pool *pool, const void *data, size_t size, u32 *slot);
void pool_free(struct pool *pool);
