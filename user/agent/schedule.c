#include "agent/schedule.h"

#include <stdlib.h>

void schedule_start(struct schedule *schedule, const struct schedule_config *config, u64 now)
{
	u32 seed = config->seed ? (u32)config->seed : arc4random();

	*schedule = (struct schedule){
		.interval = config->interval,
		.duration = config->duration,
		/* Seeded in the same way as in perfprofd. */
		.random = { (u16)seed, (u16)(seed >> 16), (u16)(seed ^ seed >> 16) },
		.next = now,
	};
	schedule_advance(schedule, now);
}

void schedule_advance(struct schedule *schedule, u64 now)
{
	double slack = (double)(schedule->interval - schedule->duration);

	/*
	 * Intervals follow each other exactly, so that the schedule does not drift. If the agent is
	 * more than half a window late, the schedule starts again from now.
	 */
	if (now > schedule->next + schedule->duration / 2)
		schedule->next = now;
	schedule->open = schedule->next + (u64)(slack * erand48(schedule->random));
	schedule->close = schedule->open + schedule->duration;
	schedule->next += schedule->interval;
}

void schedule_delay(struct schedule *schedule, u64 time)
{
	schedule->close = time + schedule->duration;
	schedule->next = MAX_OF(schedule->next, schedule->close);
}
