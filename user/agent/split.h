/* Cutting a window into the requests that Pyroscope accepts. */
#pragma once

#include "agent/encode.h"
#include "agent/spool.h"

/* Pyroscope's default. */
#define PART_MAX_SAMPLES 16000
/* Before compression. Its limit is 4 MiB, but no profile above its burst of 2 MB ever gets in. */
#define PART_MAX_BYTES 1500000

/* One series with one profile. In a request of its own, a retry cannot repeat any other. */
struct part {
	u32 index;
	const u8 *body;
	size_t size, plain_size;
	u64 samples;
};

/*
 * Calls `visit` for each part from index `first` on, until it returns other than 0, which is then
 * the result. A window always gives the same parts.
 */
int split_window(const struct profile *window, const struct spool_name *name, u32 first,
		 int (*visit)(void *context, const struct part *part, struct ktally_error *err),
		 void *context, struct ktally_error *err);
