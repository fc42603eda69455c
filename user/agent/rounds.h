/*
 * The logic of the sampling thread. It starts and stops sampling, cuts the samples into windows,
 * and gives each round its result.
 */
#pragma once

#include "agent/metrics.h"
#include "agent/pulls.h"
#include "agent/schedule.h"
#include "agent/window.h"

/* The owner sets the first six members and zeroes the rest. */
struct rounds {
	const struct agent_config *config;
	const struct ktally_log *log;
	struct spool *spool;
	struct pulls *pulls;
	struct metrics *metrics;
	struct warden *warden;

	struct schedule schedule;
	struct aim aim;
	u64 count;     /* of rounds that have ended */
	bool finished; /* the last of main_loop_iterations has ended */
	struct window window;
	u64 taken_before_window;

	struct session *session; /* NULL while nothing is sampled */
	struct capture_stats before_session;
	/*
	 * The session has done work since the last step, so its counts and memory use may have
	 * changed.
	 */
	bool stirred;
	/* Why there is no session although one is wanted, and when to try again. */
	enum round_result obstacle;
	struct ktally_error why;
	u64 retry_time;
};

/* Starts the schedule, or starts it anew after rounds_interrupt(). */
void rounds_start(struct rounds *rounds);

/* Does everything that is due, and returns the time at which to call it again. */
u64 rounds_step(struct rounds *rounds);

/* Readable when rounds_service() has work; -1 while nothing is sampled. */
int rounds_fd(const struct rounds *rounds);
/*
 * Reads what the kernel has buffered. Returns true if sampling has failed or the target is gone,
 * and rounds_step() must then be called at once.
 */
bool rounds_service(struct rounds *rounds);

/* Ends the open window now. Unless `stop` is set, sampling continues with no gap. */
void rounds_interrupt(struct rounds *rounds, bool stop);

/*
 * Removes the windows that exceed the spool's limits, or that a consumer has listed as processed.
 */
void rounds_tidy(struct rounds *rounds);
