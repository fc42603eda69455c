/*
 * A profile's values are whole numbers. Folded stacks with counts such as 12.5 therefore get a
 * sample type of their own, whose unit is a fraction: 12.5 is stored as 12500 thousandths.
 */
#pragma once

#include "profile/profile.h"

#define FRACTION_MAX_DECIMALS 9

struct fraction_text {
	char text[32];
};

/* Adds samples/count for 0 decimals, and the fractional type for 3, 6 or 9. */
void profile_add_fraction_type(struct profile *profile, unsigned int decimals);

/* 3, 6 or 9 for the unit of a fractional type, and 0 for any other. */
unsigned int fraction_decimals(const char *unit);

/* "12.5" for 12500 with 3 decimals. */
struct fraction_text fraction_text(s64 value, unsigned int decimals);

/*
 * Prepares two profiles for a merge or a comparison. If one has fractional counts and the other has
 * coarser ones, that other is replaced by a copy in the finer unit.
 */
int profiles_match_fractions(struct profile **one, struct profile **other,
			     struct ktally_error *err);
