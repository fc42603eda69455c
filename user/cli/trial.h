/* A short capture whose samples are only counted, by which `ktally doctor` sees what works. */
#pragma once

#include <time.h>

#include "capture/capture.h"

struct trial {
	u32 pid;
	const char *events[2]; /* the second may be NULL */
	bool frame_pointers;
	/* How long to sample, on which clock. With 0, all is loaded and attached, and no more. */
	u64 duration_ns;
	clockid_t clock;
};

/* On CLOCK_THREAD_CPUTIME_ID the caller's own thread is kept busy, so that it can be the target. */
int trial_run(const struct trial *trial, struct capture_stats *stats, struct ktally_error *err);
