/*
 * A sampling clock on each of the target's threads, which interrupts nobody else.
 *
 * Such a clock fires once its thread has run for a whole period, so it misses what is briefer. Its
 * timer is also set anew at each context switch, which slows the thread. It therefore serves only
 * while the target is calm, and gives way to clocks on the CPUs otherwise.
 * The kernel says how long the threads have run, which tells how many samples were missed.
 */
#pragma once

#include "capture/engine.h"
#include "capture/perf_open.h"

struct thread_clocks {
	const struct capture_options *options;
	struct engine *engine;
	u32 sampler; /* MAX_SAMPLERS if there are never any */
	bool fixed;  /* they never give way */
	bool running;
	VEC(u32) tids;
	struct descriptors events, links;
	u64 ticks_before; /* BPF's count when they were started */
	/* The samples that were missed by clocks that have been stopped. */
	u64 unfinished, throttled;
	u64 switches, switches_time; /* of `tids`, as last counted */
	u64 calm_since, patience_ns;
};

void thread_clocks_init(struct thread_clocks *clocks, const struct capture_options *options,
			struct engine *engine);

/* Fails, and starts none, if there are too many threads. */
int thread_clocks_start(struct thread_clocks *clocks, struct ktally_error *err);
/* Does nothing if they are not running. */
void thread_clocks_stop(struct thread_clocks *clocks);

/* These three say whether the clocks are running and should give way. */
bool thread_clocks_note(struct thread_clocks *clocks, const struct event *event);
bool thread_clocks_fall_short(const struct thread_clocks *clocks);
bool thread_clocks_cost_too_much(struct thread_clocks *clocks);

/* Whether the target has been calm for long enough to start them again. */
bool thread_clocks_are_due(const struct thread_clocks *clocks);
