#pragma once

#include "profile/profile.h"
#include "store/store.h"

/*
 * Names each frame of `profile` that has no name yet and lies within a known symbol. A mapping
 * with no binary is looked up by its path and build-id. A binary that cannot be read costs its
 * names and one warning; only a lack of memory is an error.
 */
int symbolize_profile(struct binary_store *store, struct profile *profile,
		      struct ktally_error *err);

/*
 * Names the script frames alone, and marks the mappings of their interpreters. Nothing but this
 * store can do either, so it cannot be left to whoever reads the profile.
 */
int symbolize_scripts(struct binary_store *store, struct profile *profile,
		      struct ktally_error *err);

/* Names the dated frames alone. A copy of the profile no longer has their times. */
int symbolize_dated(struct binary_store *store, struct profile *profile, struct ktally_error *err);
