/* The functions that the program would have called without this library. */
#pragma once

#include <sys/types.h>

#include "preload/sampler.h"

#pragma GCC visibility push(hidden)

struct next_functions {
	void (*free)(void *block);
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	void *(*mmap)(void *start, size_t size, int protection, int flags, int fd, off_t offset);
	int (*munmap)(void *start, size_t size);
	void *(*mremap)(void *start, size_t old_size, size_t size, int flags, ...);
};

extern struct next_functions next;

void next_find(void);

/* The loader and other libraries allocate before any constructor of this one has run. */
#define NEXT(name) (likely(next.name) ? next.name : (next_find(), next.name))

/* Whether this code is the allocator's. What it maps is counted when it hands that out. */
bool next_owns(const void *code);

/*
 * Zeroed memory that is not the program's heap; NULL if there is none. The child of a fork finds it
 * zeroed again: the blocks that it inherits are its parent's to account for, and no lock is held.
 */
void *own_memory(size_t size);
/* The same, made once for `*place` however many threads ask. */
void *own_memory_once(void **place, size_t size);

#pragma GCC visibility pop
