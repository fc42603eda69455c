/* Reads the text that `perf script` prints, with any list of fields, as a profile. */
#pragma once

#include "base/input.h"
#include "profile/profile.h"

/* How much of a text perf_script_sniff() should see. The comments of --header can be long. */
#define PERF_SCRIPT_SNIFF_SIZE ((size_t)256 << 10)

struct perf_script_options {
	u32 labels;	   /* LABEL_BIT()s; samples get those that the text has fields for */
	bool rounds_times; /* see profile/steps.h */
	bool drop_lost;
	const struct ktally_log *log;
};

/* Whether these first bytes, already inflated, are such a text. */
bool perf_script_sniff(const u8 *data, size_t size);

/*
 * Reads the rest of the input, gzipped or not. Lines that are not perf's, and a sample that the
 * input ends within, are left out with a warning. The caller frees the profile.
 */
int perf_script_read(struct input *input, const struct perf_script_options *options,
		     struct profile **profile, struct ktally_error *err);
