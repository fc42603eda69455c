/* Sorts by a number, in time that grows with the count alone. For long arrays it beats qsort. */
#pragma once

#include "base/util.h"

/*
 * Each item has a u64 at `key_offset`, and a size that is a multiple of 8. Items with equal keys
 * keep their order. Gives 0 or -ENOMEM.
 */
int sort_by_number(void *items, size_t count, size_t item_size, size_t key_offset);

/* As qsort(), for a `compare` that looks at that number first. It cannot fail. */
void sort_by_number_first(void *items, size_t count, size_t item_size, size_t key_offset,
			  int (*compare)(const void *, const void *));

#define vec_sort_by(vec, field)                                                                    \
	sort_by_number((vec)->items, (vec)->count, sizeof(*(vec)->items),                          \
		       offsetof(__typeof__(*(vec)->items), field))
#define vec_sort_first_by(vec, field, compare)                                                     \
	sort_by_number_first((vec)->items, (vec)->count, sizeof(*(vec)->items),                    \
			     offsetof(__typeof__(*(vec)->items), field), compare)
