/* The counts at the end of a line of folded stacks. */
#pragma once

#include "formats/span.h"

/* A count is kept with this many decimals, until the whole file shows how many it needs. */
#define FOLDED_DECIMALS 18

typedef unsigned __int128 folded_count;

/* Parses a word such as 42, 12.5 or 1.5e-3. Returns NULL, or what is wrong with it. */
const char *folded_parse_count(struct span word, folded_count *count);

/* Whether the last word of the text is made of what counts are made of, and has others before it.
 */
bool folded_may_end_in_count(struct span text);

folded_count folded_power_of_ten(unsigned int exponent);
