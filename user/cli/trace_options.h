/* The command line of `trace`. */
#pragma once

#include "base/arena.h"
#include "capture/capture.h"
#include "cli/target.h"
#include "ftrace/tracer.h"
#include "io/outputs.h"

struct trace_options {
	struct cli_target target;
	struct tracer_options tracer;
	/* Everything except the target; without -F it has no sampler. */
	struct capture_options capture;
	struct sampler sampler;
	struct outputs_options outputs;
	VEC(const char *) patterns;
	VEC(const char *) paths;
	struct arena text;
	u64 frequency;
	const char *stats_path;
	bool list, quiet, help;
};

/* Returns 0, or prints the problem and returns an exit status. `options` starts as all zeroes. */
int trace_options_parse(struct trace_options *options, int argc, char **argv);
void trace_options_free(struct trace_options *options);
