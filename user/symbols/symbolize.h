#pragma once

#include "profile/profile.h"
#include "symbols/binary.h"

/*
 * Names each frame of `profile` that has no name yet and lies within a known symbol. A mapping
 * with no binary is looked up by its path and build-id. A binary that cannot be read costs its
 * names and one warning; only a lack of memory is an error.
 */
int symbolize_profile(struct binary_store *store, struct profile *profile,
		      struct ktally_error *err);
