/*
 * The kernel memory that holds the unwind tables. It is filled from the front and grows on demand,
 * because clearing its full size would be most of what a short recording costs.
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

/* Growing waits for the kernel, some tens of milliseconds, so the first map is made ahead. */
void pool_init(struct pool *pool, struct engine *engine);
/* Whether so many more slots are within its limit. */
bool pool_has_room(const struct pool *pool, size_t slots);
/* Gives the first slot of the copy. */
bool pool_append(struct pool *pool, const void *data, size_t size, u32 *slot);
void pool_free(struct pool *pool);
