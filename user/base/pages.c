#include "base/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *pages_alloc(size_t size)
{
	void *block;

	if (size < HUGE_PAGE)
		return malloc(size ? size : 1);
	if (posix_memalign(&block, HUGE_PAGE, size))
		return NULL;
	madvise(block, size, MADV_HUGEPAGE);
	return block;
}

void *pages_zeroed(size_t count, size_t item_size)
{
	size_t size;
	void *block =
		__builtin_mul_overflow(count, item_size, &size) ? NULL : malloc(size ? size : 1);

	/* calloc() leaves fresh pages alone. Each would then fault when read, and when written. */
	if (block)
		explicit_bzero(block, size);
	return block;
}
