#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX_OF(wanted, *capacity + *capacity / 2 + 4);
	void *larger = reallocarray(items, grown, item_size);

	if (!larger)
		return items;
	*capacity = grown;
	return larger;
}
