/* The functions of a profile by cost. Native functions of one name count as one. */
#pragma once

#include "analysis/views.h"
#include "base/intern.h"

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

/* `type` is an index into profile_types(). The result stays valid after the profile is freed. */
int profile_top(const struct profile *profile, size_t type, enum frame_view frames, struct top *top,
		struct ktally_error *err);
void top_free(struct top *top);
