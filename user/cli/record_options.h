/* The command line of `record`. */
#pragma once

#include "base/arena.h"
#include "capture/capture.h"
#include "cli/target.h"
#include "pipeline/outputs.h"

struct record_options {
	struct cli_target target;
	struct capture_options capture; /* but for its target */
	struct outputs_options outputs;
	struct binary_store_options store;
	struct sampler samplers[CAPTURE_MAX_SAMPLERS];
	VEC(const char *) paths;
	VEC(const char *) events;
	VEC(const char *) words; /* the whole command line */
	struct arena text;
	u64 frequency, period;
	const char *stats_path;
	bool quiet, help;
};

/* Gives 0, or an exit status after printing why. `options` starts as all zeroes. */
int record_options_parse(struct record_options *options, int argc, char **argv);
void record_options_free(struct record_options *options);
