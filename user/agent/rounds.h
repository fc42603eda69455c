/* The thread that samples: when sampling runs, where it is cut, and how each round ends. */
#pragma once

#include "agent/metrics.h"
#include "agent/pulls.h"
#include "agent/schedule.h"
#include "agent/window.h"

/* The owner sets the first five, and the rest starts as zeroes. */
struct rounds {
	const struct agent_config *config;
	const struct ktally_log *log;
	struct spool *spool;
	struct pulls *pulls;
	struct metrics *metrics;

	struct schedule schedule;
	struct aim aim;
	u64 count;     /* of rounds that have ended */
	bool finished; /* the last of them has */
	struct window window;
	u64 taken_before_window;

	struct session *session; /* NULL while nothing is sampled */
	struct capture_stats before_session;
	bool stirred; /* it has worked since the last step, so its counts and size may differ */
	/* Why there is no session although one is wanted, and when to try again. */
	enum round_result obstacle;
	struct ktally_error why;
	u64 retry_time;
};

/* Starts the schedule, or starts it anew after rounds_interrupt(). */
void rounds_start(struct rounds *rounds);

/* Does all that is due, and gives the time by which it is to be called again. */
u64 rounds_step(struct rounds *rounds);

/* Readable when rounds_service() has work; -1 while nothing is sampled. */
int rounds_fd(const struct rounds *rounds);
/* True if sampling has failed or the target is gone, which makes rounds_step() due. */
bool rounds_service(struct rounds *rounds);

/* Ends the open window now. Sampling goes on into the next with no gap, unless `stop`. */
void rounds_interrupt(struct rounds *rounds, bool stop);

/* Applies the spool's bounds and the processed list. */
void rounds_tidy(struct rounds *rounds);
