/*
 * An arena holds many small allocations, which never move and are freed together. It starts as all
 * zeroes.
 */
#pragma once

#include "base/util.h"

struct arena {
	struct arena_block *blocks;
	size_t used; /* of the newest block */
	size_t size; /* of all blocks */
};

/* These give memory aligned to 8 bytes, or NULL. */
void *arena_alloc(struct arena *arena, size_t size);
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *text);

/* Leaves the arena empty and usable. */
void arena_free(struct arena *arena);
