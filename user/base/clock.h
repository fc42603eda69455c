#pragma once

#include <time.h>

#include "base/util.h"

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (u64)now.tv_sec * NS_PER_SEC + (u64)now.tv_nsec;
}

/* The wall-clock time of this machine's boot. */
static inline s64 boot_time_ns(void)
{
	return (s64)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME));
}
