/* Burning a known amount of CPU time, whatever else the machine is doing. */
#pragma once

#include <time.h>

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double seconds)
{
	double end = cpu_seconds() + seconds;

	while (cpu_seconds() < end) {
		for (int i = 0; i < 200000; i++)
			__asm__ volatile("");
	}
}
