/* The C allocator's functions. Each counts the bytes, and passes the call on. */
#include "preload/malloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

void *malloc_consider(void *address, size_t size)
{
	if (!thread.busy && sampler_chooses(size) && address)
		blocks_add(address, sampler_report(size));
	return address;
}

void malloc_free_slowly(void *address)
{
	uint64_t block = blocks_take(address);

	if (block)
		probe(HEAP_FREED, block, 0, 0);
	NEXT(free)(address);
}

EXPORTED void free(void *address)
{
	malloc_free(address);
}

/* These two are new in C23. */
EXPORTED void free_sized(void *address, size_t size);
EXPORTED void free_aligned_sized(void *address, size_t alignment, size_t size);

void free_sized(void *address, __attribute__((unused)) size_t size)
{
	free(address);
}

void free_aligned_sized(void *address, __attribute__((unused)) size_t alignment,
			__attribute__((unused)) size_t size)
{
	free(address);
}

EXPORTED void *malloc(size_t size)
{
	return SAMPLED(size, NEXT(malloc)(size));
}

/* If the product overflows, the call fails and nothing is reported. */
EXPORTED void *calloc(size_t count, size_t size)
{
	return SAMPLED(count * size, NEXT(calloc)(count, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return SAMPLED(size, NEXT(aligned_alloc)(alignment, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return SAMPLED(size, NEXT(memalign)(alignment, size));
}

EXPORTED void *valloc(size_t size)
{
	return SAMPLED(size, NEXT(valloc)(size));
}

EXPORTED void *pvalloc(size_t size)
{
	return SAMPLED(size, NEXT(pvalloc)(size));
}

EXPORTED int posix_memalign(void **address, size_t alignment, size_t size)
{
	int failure = NEXT(posix_memalign)(address, alignment, size);

	if (!sampler_skips(size))
		malloc_consider(failure ? NULL : *address, size);
	return failure;
}

/* It counts as freeing the old block and allocating the new one, moved or not. */
EXPORTED void *realloc(void *old, size_t size)
{
	uint64_t block = blocks_may_have(old) ? blocks_take(old) : 0;
	void *address = NEXT(realloc)(old, size);

	if (block && !address && size)
		blocks_add(old, block);
	else if (block)
		probe(HEAP_FREED, block, 0, 0);
	return SAMPLED(size, address);
}

EXPORTED void *reallocarray(void *old, size_t count, size_t size)
{
	if (!__builtin_mul_overflow(count, size, &size))
		return realloc(old, size);
	errno = ENOMEM;
	return NULL;
}

static void *(*witnessed_malloc)(size_t size);
static volatile bool witnessed;

static void *witness(size_t size)
{
	witnessed = true;
	return witnessed_malloc(size);
}

/* Calls malloc() as the program does, and sees whether the call comes through here. */
static bool is_first_allocator(void)
{
	witnessed_malloc = next.malloc;
	__atomic_store_n(&next.malloc, witness, __ATOMIC_RELEASE);
	thread.busy = true;
	free(malloc(1));
	thread.busy = false;
	__atomic_store_n(&next.malloc, witnessed_malloc, __ATOMIC_RELEASE);
	return witnessed;
}

/* pthread_atfork() would tie the library to glibc. Without this, forked siblings start alike. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *object)
	__attribute__((weak));

__attribute__((constructor)) static void start(void)
{
	if (!next.munmap)
		next_find();
	if (__register_atfork)
		__register_atfork(NULL, NULL, sampler_reset, NULL);
	malloc_is_bypassed = !is_first_allocator();
	if (semaphores.listening && malloc_is_bypassed)
		probe(HEAP_OWN_ALLOCATOR, 0, 0, 0);
}
