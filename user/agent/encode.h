/* A profile as pprof in memory. */
#pragma once

#include "profile/profile.h"

struct encoded {
	char *data; /* the caller frees it */
	size_t size;
};

/* Gzips it. */
int encode_profile(const struct profile *profile, struct encoded *encoded,
		   struct ktally_error *err);

/* The size before compression, by which servers set their limits. */
size_t encoded_plain_size(const struct encoded *encoded);

/* The sum of samples/count, which is the first type of all that the agent makes. */
u64 count_samples(const struct profile *profile);
