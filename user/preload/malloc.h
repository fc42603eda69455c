/* The wrappers of the C allocator, for those of C++. */
#pragma once

#include "preload/blocks.h"
#include "preload/next.h"

#pragma GCC visibility push(hidden)

/* For a call that sampler_skips() has not let pass. Gives `address`, which may be NULL. */
void *malloc_consider(void *address, size_t size);
void malloc_free_slowly(void *address);

#define SAMPLED(size, call) (likely(sampler_skips(size)) ? (call) : malloc_consider(call, size))

static inline void malloc_free(void *address)
{
	if (likely(!blocks_may_have(address)))
		NEXT(free)(address);
	else
		malloc_free_slowly(address);
}

#pragma GCC visibility pop
