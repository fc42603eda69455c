/* Where a profile's samples fall in one binary, for the compilers and optimisers that take that. */
#pragma once

#include "code/code_file.h"

struct hit {
	u64 address;
	u64 callee; /* for a call: an address in the function that it had led to */
	s64 count;
};

struct hits_options {
	const char *binary; /* its path */
	const char *symfs;  /* for its debug files; may be NULL */
	const struct ktally_log *log;
};

struct hits {
	struct code_search search;
	struct code_file *binary;
	const char *event; /* the sample type's name, borrowed from the profile; NULL for time */
	/* Both are sorted, and have no repeats. */
	VEC(struct hit) samples; /* the instructions that were running */
	VEC(struct hit) calls;	 /* the calls within the binary that were under way */
};

/*
 * Fails if the profile is not one of running code, or has no samples in this very binary. The
 * result must not be moved. Free it after a failure too.
 */
int hits_collect(const struct profile *profile, const struct hits_options *options,
		 struct hits *hits, struct ktally_error *err);
void hits_free(struct hits *hits);
