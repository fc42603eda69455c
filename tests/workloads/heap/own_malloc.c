/* An allocator that is linked into the program, and never takes memory back. */
#include <stddef.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size)
{
	used += (size + 15) & ~(size_t)15;
	return used < sizeof(pool) ? pool + sizeof(pool) - used : NULL;
}

void free(__attribute__((unused)) void *block)
{
}
