/* Recognises machine code by its bytes, which are given as a string literal. */
#pragma once

#include <string.h>

#include "base/util.h"

/* Whether the `size` bytes at `code` start with the pattern, in which '?' stands for any byte. */
#define MATCHES(code, size, pattern) pattern_matches(code, size, pattern, sizeof(pattern) - 1)

/* Moves `*at` to the next place before `end` that has exactly these bytes. False if none has. */
#define FIND(at, end, bytes) pattern_find(at, end, bytes, sizeof(bytes) - 1)

static inline bool pattern_matches(const u8 *code, size_t size, const char *pattern, size_t length)
{
	if (size < length)
		return false;
	for (size_t i = 0; i < length; i++)
		if (pattern[i] != '?' && code[i] != (u8)pattern[i])
			return false;
	return true;
}

static inline bool pattern_find(const u8 **at, const u8 *end, const char *bytes, size_t length)
{
	*at = memmem(*at, (size_t)(end - *at), bytes, length);
	return *at;
}
