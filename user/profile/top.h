/* The functions of a profile by cost. Functions of one name count as one. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

struct top_row {
	const char *name;   /* untrusted: print with text_print() */
	const char *binary; /* without its folder; "" if unknown */
	s64 self, total;    /* recursion counts once */
};

struct top {
	VEC(struct top_row) rows; /* by self, then total, then name */
	s64 sum;		  /* of all samples */
	struct intern text;
};

/* `type` is an index into profile_types(). The result does not depend on the profile's life. */
int profile_top(const struct profile *profile, size_t type, struct top *top,
		struct ktally_error *err);
void top_free(struct top *top);
