/*
 * Calls getppid() from COUNT stacks, about RATE in a second. Each has 40 frames that are drawn at
 * random from 256 functions, so no two are alike, and few share more than their first frames. With
 * "print", it writes each of those chains as a line.
 *
 * Usage: new_stacks COUNT RATE [print]
 */
#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define DEPTH 40
#define BURSTS_IN_A_SECOND 200

static uint64_t seed = 1;
static int printing;
static void (*steps[256])(int left);
static volatile size_t some_bytes = 24;

static inline __attribute__((always_inline)) void go_on(int left)
{
	if (!left) {
		getppid();
		return;
	}
	seed = seed * 6364136223846793005 + 1442695040888963407;
	if (printing)
		printf("step_0x%02x%c", (unsigned)(seed >> 56), left > 1 ? ';' : '\n');
	steps[seed >> 56](left - 1);
}

/*
 * The frames differ, as a real program's do. A few are large. Those with alloca() need the frame
 * pointer, which others save and use for values of their own.
 */
#define STEP(n)                                                                                    \
	KEEP static void step_##n(int left)                                                        \
	{                                                                                          \
		char fixed[(n) % 64 == 1 ? 3000 : 1 + (n) % 5 * 16];                               \
		char *bytes = (n) % 4 ? fixed : alloca(some_bytes);                                \
		size_t one = (n) % 3 ? 0 : some_bytes, two = (n) % 3 ? 0 : some_bytes;             \
                                                                                                   \
		*bytes = 0;                                                                        \
		go_on(left);                                                                       \
		__asm__ volatile("" : : "g"(bytes), "g"(one), "g"(two) : "memory");                \
	}
#define ENTER(n) steps[n] = step_##n;
// clang-format off
#define ROW(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) \
		  F(n##8) F(n##9) F(n##a) F(n##b) F(n##c) F(n##d) F(n##e) F(n##f)
#define ALL(F) ROW(F, 0x0) ROW(F, 0x1) ROW(F, 0x2) ROW(F, 0x3) ROW(F, 0x4) ROW(F, 0x5) \
	       ROW(F, 0x6) ROW(F, 0x7) ROW(F, 0x8) ROW(F, 0x9) ROW(F, 0xa) ROW(F, 0xb) \
	       ROW(F, 0xc) ROW(F, 0xd) ROW(F, 0xe) ROW(F, 0xf)
// clang-format on

ALL(STEP)

int main(int argc, char **argv)
{
	long count = argc >= 3 ? strtol(argv[1], NULL, 10) : 0;
	long rate = argc >= 3 ? strtol(argv[2], NULL, 10) : 0;
	long burst = rate / BURSTS_IN_A_SECOND + 1;
	struct timespec due;

	if (rate <= 0)
		return 2;
	printing = argc > 3;
	ALL(ENTER)
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (long i = 1; i <= count; i++) {
		go_on(DEPTH);
		if (i % burst)
			continue;
		due.tv_nsec += burst * 1000000000L / rate;
		due.tv_sec += due.tv_nsec / 1000000000;
		due.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return 0;
}
