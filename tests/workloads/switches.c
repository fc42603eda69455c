/*
 * Usage: switches COUNT DEPTH
 * Two threads on one CPU pass a byte back and forth COUNT times, each DEPTH calls down. Prints the
 * CPU time for each context switch, in nanoseconds, after a warm-up.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "spin.h"

#define WARM_UP_SECONDS 0.1

static int there[2], back[2], depth;
static long count;

static void pass(int to)
{
	if (write(to, "", 1) != 1)
		exit(1);
}

static void take(int from)
{
	char byte;

	if (read(from, &byte, 1) != 1)
		exit(1);
}

static void return_each(void)
{
	for (;;) {
		take(there[0]);
		pass(back[1]);
	}
}

static void rally(long left)
{
	for (; left; left--) {
		pass(there[1]);
		take(back[0]);
	}
}

static double nanoseconds(const struct rusage *usage)
{
	return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1e9 +
	       (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e3;
}

static void serve(void)
{
	struct rusage start, end;

	while (cpu_seconds() < WARM_UP_SECONDS)
		rally(100);
	getrusage(RUSAGE_SELF, &start);
	rally(count);
	getrusage(RUSAGE_SELF, &end);
	printf("%.0f\n",
	       (nanoseconds(&end) - nanoseconds(&start)) /
		       (double)(end.ru_nvcsw + end.ru_nivcsw - start.ru_nvcsw - start.ru_nivcsw));
}

KEEP static void descend(int left, void (*play)(void))
{
	if (left)
		descend(left - 1, play);
	else
		play();
}

static void *partner(void *unused)
{
	descend(depth, return_each);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	cpu_set_t one;

	if (argc != 3)
		return 2;
	count = atol(argv[1]);
	depth = atoi(argv[2]);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back) ||
	    pthread_create(&thread, NULL, partner, NULL))
		return 1;
	descend(depth, serve);
	return 0;
}
