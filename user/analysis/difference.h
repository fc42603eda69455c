/*
 * A difference is one profile that holds both sides of a comparison. As in the files that
 * `pprof -diff_base` saves, the samples of the base are negated and have the label below.
 */
#pragma once

#include "profile/profile.h"

#define BASE_LABEL_KEY "pprof::base"
#define BASE_LABEL_VALUE "true"

bool profile_is_difference(const struct profile *profile);

/* Copies the two sides into ordinary profiles. The caller frees both, also after a failure. */
int profile_split_difference(const struct profile *difference, struct profile **own,
			     struct profile **base, struct ktally_error *err);
