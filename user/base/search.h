/* Binary search in anything that has an index. */
#pragma once

#include <stddef.h>

/*
 * The first index in [from, to) at which `is_before` is false, or `to`. That is an expression in
 * the variable named `index`, and must be true for a first part of the range and false for the
 * rest.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define search_first_not(index, from, to, is_before)                                               \
	({                                                                                         \
		size_t search_low_ = (from), search_high_ = (to);                                  \
		while (search_low_ < search_high_) {                                               \
			size_t index = search_low_ + (search_high_ - search_low_) / 2;             \
			if (is_before)                                                             \
				search_low_ = index + 1;                                           \
			else                                                                       \
				search_high_ = index;                                              \
		}                                                                                  \
		search_low_;                                                                       \
	})
/* NOLINTEND(bugprone-macro-parentheses) */
