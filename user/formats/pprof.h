/* The pprof format. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/*
 * Writes all that the profile holds, under the profile's own ids; the first mapping counts as the
 * main binary. A mapping with no named frame is left open for pprof to symbolize. Errors of the
 * stream are for its owner to check.
 */
int pprof_write(const struct profile *profile, FILE *out, bool gzip, struct ktally_error *err);
