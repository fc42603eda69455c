/* The command line of `record`. */
#pragma once

#include "cli/sampling_options.h"
#include "io/outputs.h"

struct record_options {
	struct sampling_options sampling;
	struct outputs_options outputs;
	struct binary_store_options store;
	VEC(const char *) paths;
	VEC(const char *) words; /* the whole command line */
	const char *stats_path;
	bool quiet, help;
};

/* Returns 0, or prints the problem and returns an exit status. `options` starts as all zeroes. */
int record_options_parse(struct record_options *options, int argc, char **argv);
void record_options_free(struct record_options *options);
