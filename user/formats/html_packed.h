/* The page's packed numbers, which unpack() in html/profile.js reads. */
#pragma once

#include <stdio.h>

#include "base/util.h"

#define PACKED_BASE 31
#define PACKED_DIGIT '='
#define PACKED_LAST_DIGIT ']'

/*
 * Writes a number in base 31. That is half the size of JSON's, quicker to parse, and needs no
 * escapes.
 */
static inline void put_packed(FILE *out, u64 number)
{
	for (; number >= PACKED_BASE; number /= PACKED_BASE)
		putc_unlocked(PACKED_DIGIT + (int)(number % PACKED_BASE), out);
	putc_unlocked(PACKED_LAST_DIGIT + (int)number, out);
}
