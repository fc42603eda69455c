/* Burning a known amount of CPU time, whatever else the machine is doing. */
#pragma once

#include <time.h>

/* A function that keeps its own frame and its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#ifdef IN_GUEST
#include <stdint.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The guests' tests sample at this rate. */
#define GUEST_PERIOD_NS (1000000000 / 499)

static inline __attribute__((always_inline)) int timer_has_fired(void)
{
	static const struct itimerspec every = { { 0, GUEST_PERIOD_NS }, { 0, GUEST_PERIOD_NS } };
	static __thread int timer = -1;
	uint64_t periods;

	if (timer < 0) {
		timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
		if (timerfd_settime(timer, 0, &every, NULL))
			__builtin_trap();
	}
	return read(timer, &periods, sizeof(periods)) > 0;
}

/*
 * In an emulated guest, CPU time can pass without samples in two ways. The CPU may stand still
 * while the host, or the guest's other CPU, does something else. Or it runs on while its timer
 * interrupts are late, because the thread of QEMU that raises them is waiting for a CPU of the
 * host.
 *
 * So this clock moves only when a timer like the sampler's has fired, and by one period at most.
 */
static inline __attribute__((always_inline)) double without_stalls(double seconds)
{
	static __thread double last, total;
	const double period = GUEST_PERIOD_NS / 1e9;

	if (!timer_has_fired())
		return total;
	if (seconds > last)
		total += seconds - last < period ? seconds - last : period;
	last = seconds;
	return total;
}
#else
#define without_stalls(seconds) (seconds)
#endif

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return without_stalls((double)now.tv_sec + (double)now.tv_nsec / 1e9);
}

static inline __attribute__((always_inline)) void spin(double seconds)
{
	double end = cpu_seconds() + seconds;

	while (cpu_seconds() < end) {
		for (int i = 0; i < 200000; i++)
			__asm__ volatile("");
	}
}
