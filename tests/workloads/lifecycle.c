/*
 * Usage: lifecycle MODE [FIRST SECOND]
 * Changes what a pid or an address means while it is being sampled. FIRST and SECOND are twins.
 *
 *   reuse      runs the two programs under one pid, one after the other
 *   reload     calls the two libraries in turn at one address, from via_first() and via_second()
 *   flood      the same once, with its parent stopped and flooded with mappings in between
 *   leader     the main thread exits, and survivor() runs on once standard input has ended
 *   vfork      borrower() runs in its parent's memory and starts FIRST; then lender() runs
 *   mappings   makes 60,000 executable mappings, and runs crowded() once standard input has ended;
 *              with any FIRST, it runs crowded() at once and waits afterwards
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SECONDS 0.2
#define SECONDS_TEXT "0.2"
#define RELOADS 20
#define MAPPINGS 60000

typedef void twin_run(double seconds);

static int exited_well(pid_t pid)
{
	int status;

	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static void wait_for_input(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

static int reuse(char **programs)
{
	pid_t pid = 0;

	for (int i = 0; i < 2; i++) {
		pid_t wanted = pid;
		struct clone_args args = { .exit_signal = SIGCHLD,
					   .set_tid = wanted ? (unsigned long)&wanted : 0,
					   .set_tid_size = wanted != 0 };

		pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
		if (pid == 0)
			_exit(execl(programs[i], programs[i], SECONDS_TEXT, NULL));
		if (!exited_well(pid))
			return 1;
	}
	return 0;
}

KEEP static void via_first(twin_run *run)
{
	run(SECONDS / RELOADS);
}

KEEP static void via_second(twin_run *run)
{
	run(SECONDS / RELOADS);
}

static int reload(char **libraries)
{
	twin_run *before = NULL;

	for (int i = 0; i < 2 * RELOADS; i++) {
		void *library = dlopen(libraries[i % 2], RTLD_NOW);
		twin_run *run = library ? (twin_run *)dlsym(library, "twin_run") : NULL;

		if (!run || (before && run != before))
			return 1;
		(i % 2 ? via_second : via_first)(run);
		dlclose(library);
		before = run;
	}
	return 0;
}

static int flood(char **libraries)
{
	void *library = dlopen(libraries[0], RTLD_NOW);
	twin_run *run = library ? (twin_run *)dlsym(library, "twin_run") : NULL;
	cpu_set_t one;

	if (!run)
		return 1;
	/* Each CPU has a ring of its own. */
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < RELOADS; i++)
		via_first(run);
	kill(getppid(), SIGSTOP);
	for (int i = 0; i < MAPPINGS / 4; i++)
		munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	dlclose(library);
	library = dlopen(libraries[1], RTLD_NOW);
	kill(getppid(), SIGCONT);
	if (!library || (twin_run *)dlsym(library, "twin_run") != run)
		return 1;
	for (int i = 0; i < RELOADS; i++)
		via_second(run);
	wait_for_input();
	return 0;
}

KEEP static void *survivor(void *leader)
{
	pthread_join((pthread_t)leader, NULL);
	wait_for_input();
	spin(SECONDS);
	return NULL;
}

static int leader(void)
{
	pthread_t thread;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a thread's argument is a pointer. */
	if (pthread_create(&thread, NULL, survivor, (void *)pthread_self()))
		return 1;
	pthread_exit(NULL);
}

KEEP static void borrower(const char *program)
{
	spin(SECONDS);
	_exit(execl(program, program, SECONDS_TEXT, NULL));
}

KEEP static void lender(void)
{
	spin(SECONDS);
}

KEEP static int lend(const char *program)
{
	/* NOLINTBEGIN(clang-analyzer-*): working in a vfork child is the point. */
	pid_t pid = vfork();

	if (pid == 0)
		borrower(program);
	/* NOLINTEND(clang-analyzer-*) */
	lender();
	return !exited_well(pid);
}

KEEP static void crowded(void)
{
	spin(SECONDS);
}

/* Waits for its input to end before it is busy or, with `linger`, afterwards. */
static int mappings(bool linger)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	for (int i = 0; i < MAPPINGS; i++) {
		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
	}
	if (!linger)
		wait_for_input();
	crowded();
	if (linger)
		wait_for_input();
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "reuse") == 0)
		return reuse(argv + 2);
	if (argc == 4 && strcmp(argv[1], "reload") == 0)
		return reload(argv + 2);
	if (argc == 4 && strcmp(argv[1], "flood") == 0)
		return flood(argv + 2);
	if (argc == 3 && strcmp(argv[1], "vfork") == 0)
		return lend(argv[2]);
	if (argc == 2 && strcmp(argv[1], "leader") == 0)
		return leader();
	if (argc >= 2 && strcmp(argv[1], "mappings") == 0)
		return mappings(argc > 2);
	return 2;
}
