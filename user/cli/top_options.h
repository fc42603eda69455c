/* The command line of `top`. */
#pragma once

#include "analysis/views.h"
#include "cli/sampling_options.h"

struct top_options {
	struct sampling_options sampling;
	u64 window_ns; /* 0 if none was given */
	enum frame_view frames;
	bool no_lines, help;
	char target[256]; /* in words */
};

/* Returns 0, or prints the problem and returns an exit status. `options` starts as all zeroes. */
int top_options_parse(struct top_options *options, int argc, char **argv);
