/*
 * Anonymous memory that the program maps by itself. Memory that cannot be touched is only a
 * reservation, and is not counted.
 */
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/next.h"

/* Sixteen times the kernel's default limit. Only the pages in use take memory. */
#define MAX_RANGES (1 << 20)

/* A range that was not sampled has block 0. It is listed so that mremap() knows it as anonymous. */
struct range {
	uintptr_t start, end;
	uint64_t block;
};

struct ranges {
	pthread_mutex_t lock;
	sigset_t signals; /* those that the holder had blocked before */
	size_t count;
	struct range items[MAX_RANGES]; /* by address */
};

static void *listed;

/*
 * A garbage collector stops other threads in a signal handler, and then maps memory. It would wait
 * for ever if one of them held the lock. A fault cannot be put off: if blocked, it kills.
 */
static void block_signals(sigset_t *before)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGTRAP, SIGSYS };
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, before);
}

/*
 * The lock is held across the system call, so that the list changes in the order in which the
 * memory does. NULL if there is nothing to keep up.
 */
static struct ranges *ranges_lock(bool adding)
{
	struct ranges *ranges = __atomic_load_n(&listed, __ATOMIC_ACQUIRE);
	sigset_t signals;

	if (thread.busy || (!adding && (!ranges || !ranges->count)))
		return NULL;
	ranges = own_memory_once(&listed, sizeof(*ranges));
	if (!ranges)
		return NULL;
	block_signals(&signals);
	thread.busy = true;
	pthread_mutex_lock(&ranges->lock);
	ranges->signals = signals;
	return ranges;
}

static void ranges_unlock(struct ranges *ranges)
{
	sigset_t signals = ranges->signals;

	pthread_mutex_unlock(&ranges->lock);
	thread.busy = false;
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
}

static size_t whole_pages(size_t size)
{
	size_t page = (size_t)getpagesize();

	return (size + page - 1) & ~(page - 1);
}

/* The index of the first range that ends after `address`. */
static size_t ranges_find(const struct ranges *ranges, uintptr_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void ranges_insert(struct ranges *ranges, struct range range)
{
	size_t at = ranges_find(ranges, range.start);

	if (ranges->count == MAX_RANGES) {
		if (range.block)
			probe(HEAP_UNFOLLOWED, range.block, 0, 0);
		return;
	}
	memmove(&ranges->items[at + 1], &ranges->items[at], (ranges->count++ - at) * sizeof(range));
	ranges->items[at] = range;
}

/* Takes memory out of the list. Gives whether any of it was there. */
static bool ranges_remove(struct ranges *ranges, const void *address, size_t size)
{
	uintptr_t start = (uintptr_t)address, end = start + whole_pages(size);
	size_t first = ranges_find(ranges, start), at = first;
	struct range before, after;

	for (; at < ranges->count && ranges->items[at].start < end; at++) {
		const struct range *range = &ranges->items[at];
		uintptr_t low = range->start > start ? range->start : start;
		uintptr_t high = range->end < end ? range->end : end;

		if (range->block && high > low)
			probe(HEAP_FREED, range->block, high - low, 0);
	}
	if (at == first)
		return false;
	before = ranges->items[first];
	after = ranges->items[at - 1];
	memmove(&ranges->items[first], &ranges->items[at], (ranges->count - at) * sizeof(before));
	ranges->count -= at - first;
	if (before.start < start)
		ranges_insert(ranges, (struct range){ before.start, start, before.block });
	if (after.end > end)
		ranges_insert(ranges, (struct range){ end, after.end, after.block });
	return true;
}

static void ranges_add(struct ranges *ranges, const void *address, size_t size)
{
	struct range range = { (uintptr_t)address, (uintptr_t)address + whole_pages(size), 0 };

	size = range.end - range.start;
	if (!sampler_skips(size) && sampler_chooses(size))
		range.block = sampler_report(size);
	ranges_insert(ranges, range);
}

EXPORTED void *mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset)
{
	__auto_type call = NEXT(mmap);
	bool counted = semaphores.listening && flags & MAP_ANONYMOUS && protection != PROT_NONE &&
		       !next_owns(__builtin_return_address(0));
	struct ranges *ranges = counted || flags & MAP_FIXED ? ranges_lock(counted) : NULL;
	void *address = call(start, size, protection, flags, fd, offset);

	if (!ranges)
		return address;
	if (address != MAP_FAILED)
		ranges_remove(ranges, address, size);
	if (address != MAP_FAILED && counted)
		ranges_add(ranges, address, size);
	ranges_unlock(ranges);
	return address;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *start, size_t size)
{
	__auto_type call = NEXT(munmap);
	struct ranges *ranges = ranges_lock(false);
	int failure = call(start, size);

	if (!ranges)
		return failure;
	if (!failure)
		ranges_remove(ranges, start, size);
	ranges_unlock(ranges);
	return failure;
}

/* Like realloc(), it counts as freeing the old range and allocating the new one. */
EXPORTED void *mremap(void *start, size_t old_size, size_t size, int flags, ...)
{
	__auto_type call = NEXT(mremap);
	void *wanted = NULL, *address;
	struct ranges *ranges;
	va_list rest;

	va_start(rest, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		wanted = va_arg(rest, void *);
	va_end(rest);
	ranges = ranges_lock(false);
	address = call(start, old_size, size, flags, wanted);
	if (!ranges)
		return address;
	if (address != MAP_FAILED) {
		bool anonymous = ranges_remove(ranges, start, old_size);

		ranges_remove(ranges, address, size);
		if (anonymous)
			ranges_add(ranges, address, size);
	}
	ranges_unlock(ranges);
	return address;
}
