/* Folded stacks: a line "root;caller;leaf COUNT" for each. */
#pragma once

#include <stdio.h>

#include "base/input.h"
#include "profile/selection.h"

#define FOLDED_MAX_LINE_MIB 4

/* Whether these first bytes, already inflated, look like folded stacks, even if some are bad. */
bool folded_sniff(const u8 *data, size_t size);

/* Reads the rest of the input, gzipped or not, as samples/count. The caller frees the profile. */
int folded_read(struct input *input, struct profile **profile, struct ktally_error *err);

/* Writes the number of samples where that measures the cost, and else the default type. */
int folded_write(const struct profile *profile, FILE *out, struct ktally_error *err);

/* The same for chosen samples. With a base there are two counts: the base's, then the profile's. */
int folded_write_selection(const struct profile *profile, const struct selection_options *options,
			   FILE *out, struct ktally_error *err);
