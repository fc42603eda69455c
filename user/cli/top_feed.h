/* The samples behind `top`: a capture, cut into pieces that get their names and soon expire. */
#pragma once

#include "analysis/recent.h"
#include "builder/builder.h"
#include "cli/sampling_options.h"

/* The owner sets `recent.span_ns`, and zeroes the rest. */
struct feed {
	struct recent recent;
	struct binary_store *store;
	struct builder *builder;
	struct capture *capture; /* NULL once it has been stopped */
	struct capture_stats stats;
	u64 time; /* up to which the samples are in `recent` */
};

/* Starts sampling. The capture's log gets all warnings. */
int feed_start(struct feed *feed, struct sampling_options *options, bool no_lines,
	       struct ktally_error *err);
/* Adds the samples up to now to `recent`. It waits for their names. */
int feed_cut(struct feed *feed, struct ktally_error *err);
/* The same for the last time. Leaves nothing in the kernel. */
int feed_stop(struct feed *feed, struct ktally_error *err);
void feed_free(struct feed *feed);
