/*
 * Usage: stolen SECONDS
 * Reads the clock in a loop, 45 frames deep, and prints the percentage of time that it did not get
 * to run. That shows a profiler's interruptions far more exactly than timing a job would.
 */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

#define GAP_SECONDS 1e-6

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

KEEP static double watch(double seconds, int depth)
{
	char frame[128] = { 0 };
	double last, end, stolen = 0;

	__asm__ volatile("" : : "r"(frame) : "memory");
	if (depth > 1)
		return watch(seconds, depth - 1);
	for (last = now(), end = last + seconds; last < end;) {
		double gap = now() - last;

		if (gap > GAP_SECONDS)
			stolen += gap;
		last += gap;
	}
	return stolen / seconds;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	/* The first moments are a profiler's start, which is measured on its own. */
	watch(0.5, 45);
	printf("%f\n", 100 * watch(strtod(argv[1], NULL), 45));
	return 0;
}
