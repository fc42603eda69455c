/*
 * Waits in known ways. For each step it prints "FUNCTION NANOSECONDS BLOCKS": the time that it
 * spent off its CPU, and how often it blocked, both by the kernel's own counts. Steps are pairs of
 * words: sleep MS    one sleep, in long_sleep naps N      N sleeps of 2 ms, in short_naps pipe MS
 * reads from a pipe that another thread fills after that long, in read_pipe vfork MS    waits
 * uninterruptibly for a child that sleeps that long, in wait_for_vfork stop 1      stops itself
 * until it gets SIGCONT, in stop_self work MS     burns CPU time, in work compete MS  the same in
 * two threads on one CPU, in compete deep N      sleeps for 10 ms, N calls down calls N     N
 * getppid() calls, in make_calls callers N   N threads of 125 such calls park N      starts N
 * threads that block for ever, in parked await FIFO  blocks until the pipe is opened for writing,
 * in await_fifo
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define MAX_CALLERS 64

static int channel[2];

static void check(int failed)
{
	if (!failed)
		return;
	perror("waits");
	exit(1);
}

static pthread_t start_thread(void *(*run)(void *), const char *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	check(pthread_create(&thread, &small, run, (void *)argument));
	pthread_attr_destroy(&small);
	return thread;
}

KEEP static void long_sleep(const char *ms)
{
	usleep(atoi(ms) * 1000);
}

KEEP static void short_naps(const char *count)
{
	for (int left = atoi(count); left; left--)
		usleep(2000);
}

KEEP static void *fill_pipe(void *ms)
{
	usleep(atoi(ms) * 1000);
	check(write(channel[1], "", 1) != 1);
	return NULL;
}

KEEP static void read_pipe(const char *ms)
{
	char byte;

	check(pipe(channel));
	pthread_detach(start_thread(fill_pipe, ms));
	check(read(channel[0], &byte, 1) != 1);
}

static int sleeping_child(void *ms)
{
	return usleep(atoi(ms) * 1000);
}

KEEP static void wait_for_vfork(const char *ms)
{
	static char stack[64 << 10] __attribute__((aligned(16)));

	check(clone(sleeping_child, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, (void *)ms) < 0);
	wait(NULL);
}

KEEP static void stop_self(const char *unused __attribute__((unused)))
{
	raise(SIGSTOP);
}

KEEP static void work(const char *ms)
{
	spin(atoi(ms) / 1e3);
}

KEEP static void *rival(void *ms)
{
	spin(atoi(ms) / 1e3);
	return NULL;
}

KEEP static void compete(const char *ms)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	check(sched_setaffinity(0, sizeof(one), &one));
	pthread_detach(start_thread(rival, ms));
	spin(atoi(ms) / 1e3);
}

KEEP static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		usleep(10000);
}

KEEP static void deep(const char *depth)
{
	descend(atoi(depth));
}

KEEP static void make_calls(const char *count)
{
	for (int left = atoi(count); left; left--)
		getppid();
}

KEEP static void *caller(void *count)
{
	make_calls(count);
	return NULL;
}

KEEP static void callers(const char *count)
{
	pthread_t threads[MAX_CALLERS];
	int started = 0;

	while (started < atoi(count) && started < MAX_CALLERS)
		threads[started++] = start_thread(caller, "125");
	while (started)
		pthread_join(threads[--started], NULL);
}

KEEP static void *parked(void *unused)
{
	pause();
	return unused;
}

KEEP static void park(const char *count)
{
	for (int left = atoi(count); left; left--)
		pthread_detach(start_thread(parked, NULL));
}

KEEP static void await_fifo(const char *path)
{
	check(close(open(path, O_RDONLY)));
}

/*
 * Counts this thread's time on a CPU. Its CPU time would not do: that leaves out what a hypervisor
 * steals, during which the thread is not switched out.
 */
static int open_task_clock(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_TASK_CLOCK };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	check(fd < 0);
	return fd;
}

static long long wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long ns_off_cpu(int task_clock)
{
	long long on_cpu, before, after;

	/* The two clocks must be read with no wait between them. */
	do {
		before = wall_ns();
		check(read(task_clock, &on_cpu, sizeof(on_cpu)) != sizeof(on_cpu));
		after = wall_ns();
	} while (after - before > 1000000);
	return after - on_cpu;
}

static long blocks(void)
{
	struct rusage usage;

	check(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

#define STEP(word, function)                                                                       \
	{                                                                                          \
		word, #function, function                                                          \
	}

static const struct step {
	const char *word, *function;
	void (*take)(const char *argument);
} steps[] = {
	STEP("sleep", long_sleep),     STEP("naps", short_naps), STEP("pipe", read_pipe),
	STEP("vfork", wait_for_vfork), STEP("stop", stop_self),	 STEP("work", work),
	STEP("compete", compete),      STEP("deep", deep),	 STEP("calls", make_calls),
	STEP("callers", callers),      STEP("park", park),	 STEP("await", await_fifo),
};

int main(int argc, char **argv)
{
	int task_clock = open_task_clock();

	for (int i = 1; i + 1 < argc; i += 2) {
		const struct step *step = steps;
		long long waited;
		long blocked;

		while (strcmp(step->word, argv[i]) != 0)
			check(++step == steps + sizeof(steps) / sizeof(*steps));
		blocked = blocks();
		waited = ns_off_cpu(task_clock);
		step->take(argv[i + 1]);
		waited = ns_off_cpu(task_clock) - waited;
		printf("%s %lld %ld\n", step->function, waited, blocks() - blocked);
	}
	return 0;
}
