/* A growable array. It starts as all zeroes. Growing it may move the items. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Returns the larger block, or `items` with `capacity` unchanged when memory has run out. */
void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `more` further items. Gives 0 or -ENOMEM. */
#define vec_reserve(vec, more)                                                                     \
	({                                                                                         \
		size_t vec_wanted_;                                                                \
		if (__builtin_add_overflow((vec)->count, (more), &vec_wanted_))                    \
			vec_wanted_ = SIZE_MAX;                                                    \
		if (vec_wanted_ > (vec)->capacity || !(vec)->items)                                \
			(vec)->items = vec_grow((vec)->items, &(vec)->capacity, vec_wanted_,       \
						sizeof(__typeof__(*(vec)->items)));                \
		(vec)->items &&vec_wanted_ <= (vec)->capacity ? 0 : -ENOMEM;                       \
	})

/* Appends a value. Gives 0 or -ENOMEM. */
#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		int vec_status_ = vec_reserve(vec, 1);                                             \
		if (!vec_status_)                                                                  \
			(vec)->items[(vec)->count++] = (__VA_ARGS__);                              \
		vec_status_;                                                                       \
	})

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(&*(vec)->items) item = (vec)->items;                                       \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define vec_sort(vec, compare)                                                                     \
	((vec)->count > 1                                                                          \
		 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)   \
		 : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
