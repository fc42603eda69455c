/* The pprof format. */
#pragma once

#include <stdio.h>

#include "base/input.h"
#include "profile/profile.h"

/* Of a file that is read, after inflating. */
#define PPROF_MAX_MIB 512

/* Whether these first bytes, already inflated, can be the start of a pprof file. */
bool pprof_sniff(const u8 *data, size_t size);

/* Reads the rest of the input, gzipped or not. The caller frees the profile. */
int pprof_read(struct input *input, struct profile **profile, struct ktally_error *err);

/*
 * Writes all that the profile holds, under the profile's own ids; the first mapping counts as the
 * main binary. A mapping with no named frame is left open for pprof to symbolize. Errors of the
 * stream are for its owner to check.
 */
int pprof_write(const struct profile *profile, FILE *out, bool gzip, struct ktally_error *err);
