/*
 * OpenTelemetry's profiles, as in OTLP 1.10 and 1.11. A file and the body of a request are the same
 * message.
 */
#pragma once

#include <stdio.h>

#include "base/input.h"
#include "profile/profile.h"

/* The largest file that is read, after inflating. */
#define OTLP_MAX_MIB 256

struct otlp_options {
	/* A Profile message with more samples is split in several. 0 for no limit. */
	size_t max_samples;
	/* Leaves out a sample type that has no values, which only a file needs. */
	bool skip_unused_types;
};

/* Whether these first bytes, already inflated, can be the start of an OTLP message. */
bool otlp_sniff(const u8 *data, size_t size);

/* Reads the rest of the input, and merges its Profile messages. The caller frees the profile. */
int otlp_read(struct input *input, struct profile **profile, struct ktally_error *err);

/*
 * Writes a resource for each origin of samples, and in it a Profile message for each sample type.
 * `options` may be NULL. The caller checks `out` for write errors.
 */
int otlp_write(const struct profile *profile, const struct otlp_options *options, FILE *out,
	       struct ktally_error *err);
