/* The pprof format. */
#pragma once

#include <stdio.h>

#include "base/input.h"
#include "profile/profile.h"

/*
 * pprof has no field that marks a runtime's own mappings. So the path of each is in a comment,
 * after this text. pprof's tools keep comments, and do not show those that start with "#".
 */
#define PPROF_INTERPRETER_COMMENT "#ktally: interpreter: "
/* Another such comment holds the header's start_timestamp. */
#define PPROF_START_COMMENT "#ktally: starts at timestamp_ns "

/* The largest file that is read, after inflating. */
#define PPROF_MAX_MIB 512

/* Whether these first bytes, already inflated, can be the start of a pprof file. */
bool pprof_sniff(const u8 *data, size_t size);

/* Reads the rest of the input, gzipped or not. The caller frees the profile. */
int pprof_read(struct input *input, struct profile **profile, struct ktally_error *err);

/*
 * Writes the whole profile, with the profile's own ids. The first mapping counts as the main
 * binary. A mapping without any named frame is marked so that pprof will try to symbolize it. The
 * caller checks `out` for write errors.
 */
int pprof_write(const struct profile *profile, FILE *out, bool gzip, struct ktally_error *err);
