/* The latest stretch of a profile that never ends, in bounded memory. */
#pragma once

#include "base/vec.h"
#include "profile/profile.h"

/* The owner sets the first two members, and zeroes the rest. */
struct recent {
	u64 span_ns;
	/* Old pieces also go while all together have more samples, strings and frames in stacks. */
	size_t max_size;
	VEC(struct profile *) pieces; /* oldest first */
};

/* Takes over the profile of the time since the last one, even after a failure. */
int recent_add(struct recent *recent, struct profile *piece, struct ktally_error *err);

/* A new profile of all that is kept, or NULL if that is nothing. It may be up to 5% too long. */
int recent_profile(const struct recent *recent, struct profile **profile, struct ktally_error *err);

/* Forgets all pieces, and frees their memory. */
void recent_clear(struct recent *recent);
