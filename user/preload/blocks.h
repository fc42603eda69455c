/* The sampled blocks that have not been freed, by address. */
#pragma once

#include "preload/sampler.h"

#pragma GCC visibility push(hidden)

#define FILTER_BITS 18

/* How many of those blocks there are for each hash. NULL until there has been one. */
extern uint8_t *block_filter;

static inline uint64_t block_hash(const void *address)
{
	return (uintptr_t)address * 0x9e3779b97f4a7c15;
}

/* All that most calls of free() cost. */
static inline bool blocks_may_have(const void *address)
{
	const uint8_t *filter = __atomic_load_n(&block_filter, __ATOMIC_RELAXED);

	return filter && __atomic_load_n(&filter[block_hash(address) >> (64 - FILTER_BITS)],
					 __ATOMIC_RELAXED);
}

void blocks_add(const void *address, uint64_t block);
/* Removes a block and gives its number; or 0. Call it before the address can be used again. */
uint64_t blocks_take(const void *address);

#pragma GCC visibility pop
