/*
 * Folded stacks: a line "root;caller;leaf COUNT" for each. A difference has two counts on every
 * line, the base's first.
 */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"
#include "base/input.h"

struct folded_options {
	unsigned int counts; /* how many a line has, 1 or 2; 0 to tell from the file */
	const struct ktally_log *log;
};

/* Whether these first bytes, already inflated, look like folded stacks, even if some are bad. */
bool folded_sniff(const u8 *data, size_t size);
/* Whether none of them is bad. The last line does not count, since it may be incomplete. */
bool folded_is_flawless(const u8 *data, size_t size);

/*
 * Reads the rest of the input, gzipped or not. analysis/fraction.h and analysis/difference.h say
 * how fractions and differences are stored. The caller frees the profile.
 */
int folded_read_with(struct input *input, const struct folded_options *options,
		     struct profile **profile, struct ktally_error *err);
/* The same with the default options. */
int folded_read(struct input *input, struct profile **profile, struct ktally_error *err);

/* Writes the number of samples where that measures the cost, and else the default type. */
int folded_write(const struct profile *profile, FILE *out, struct ktally_error *err);

/* The same for chosen samples. With a base there are two counts: the base's, then the profile's. */
int folded_write_selection(const struct profile *profile, const struct selection_options *options,
			   FILE *out, struct ktally_error *err);
