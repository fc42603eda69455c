/* Reads perfprofd's summary as a profile. Its ranges of branches have no place in one. */
#pragma once

#include "base/input.h"
#include "profile/profile.h"

#define PERFPROFD_MAX_MIB 512

/* Whether these first bytes, already inflated, can be the start of a summary. */
bool perfprofd_sniff(const u8 *data, size_t size);

/*
 * Reads the rest of the input, gzipped or not. Frames have no names yet, and samples are labelled
 * with their command. The caller frees the profile.
 */
int perfprofd_read(struct input *input, const struct ktally_log *log, struct profile **profile,
		   struct ktally_error *err);
