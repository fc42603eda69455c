/* A profile as a file in memory. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct encoded {
	char *data; /* the caller frees it */
	size_t size;
};

int encode_with(int (*write)(const struct profile *profile, FILE *out, struct ktally_error *err),
		const struct profile *profile, struct encoded *encoded, struct ktally_error *err);

/* Encodes the profile as gzipped pprof. */
int encode_profile(const struct profile *profile, struct encoded *encoded,
		   struct ktally_error *err);

/* Starts as all zeroes. Making one costs more than compressing a small profile, so share it. */
struct compressor {
	struct libdeflate_compressor *state;
};

int encode_gzip(struct compressor *compressor, const struct encoded *plain, struct encoded *packed,
		struct ktally_error *err);
void compressor_free(struct compressor *compressor);
