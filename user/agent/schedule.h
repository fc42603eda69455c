/*
 * When each round's window opens and closes. Times are MONOTONIC, so setting the wall clock does
 * not affect them.
 */
#pragma once

#include "agent/settings.h"

struct schedule {
	u64 interval, duration;
	unsigned short random[3];
	u64 next; /* when the next interval begins */
	u64 open, close;
};

/* Plans the first round, whose interval begins at `now`. */
void schedule_start(struct schedule *schedule, const struct schedule_config *config, u64 now);

/* Plans the next round. Intervals that passed while the agent was suspended are skipped. */
void schedule_advance(struct schedule *schedule, u64 now);

/* Says that sampling began late, at `time`: the window still gets its full length. */
void schedule_delay(struct schedule *schedule, u64 time);

static inline bool schedule_is_continuous(const struct schedule *schedule)
{
	return schedule->duration == schedule->interval;
}
