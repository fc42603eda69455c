/*
 * Usage: whom MODE SECONDS [ARGUMENT]
 * Says "ready", waits for the end of its input, and then spends SECONDS of CPU time in each of the
 * functions of its mode. Each of those also calls getppid() CALLS times.
 *
 *   family  first() in a child and second() in a grandchild, which are both there from the start
 *   pair    first() and second() in a thread each, whose ids it prints after "ready"; then third()
 *           in a child of the first
 *   name    first(), second() under the name ARGUMENT, and third() under its old name. Before that,
 *           at the first byte of input, it maps code under that name, and says "seen"
 *   user    the same, as the real user ARGUMENT and otherwise as root
 *   cpus    first() on CPU 0, and second() on CPU 1
 *   pool    first() in each of ARGUMENT threads, which then stay until it is killed
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define CALLS 100

static double seconds;
static pthread_barrier_t barrier;
static pid_t tids[2];

#define WORK(name)                                                                                 \
	KEEP static void name(void)                                                                \
	{                                                                                          \
		for (int i = 0; i < CALLS; i++)                                                    \
			getppid();                                                                 \
		spin(seconds);                                                                     \
	}

WORK(first)
WORK(second)
WORK(third)

KEEP static void await_gate(void)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void get_ready(void)
{
	say("ready");
	await_gate();
}

static int family(void)
{
	if (fork() == 0) {
		if (fork() == 0) {
			get_ready();
			second();
			return 0;
		}
		await_gate();
		first();
	}
	return wait(NULL) < 0;
}

static void *partner(void *tid)
{
	*(pid_t *)tid = gettid();
	pthread_barrier_wait(&barrier);
	await_gate();
	if (tid != tids) {
		second();
		return NULL;
	}
	first();
	if (fork() == 0) {
		third();
		_exit(0);
	}
	wait(NULL);
	return NULL;
}

static int pair(void)
{
	pthread_t threads[2];

	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 2; i++) {
		if (pthread_create(&threads[i], NULL, partner, &tids[i]))
			return 1;
	}
	pthread_barrier_wait(&barrier);
	printf("ready %d %d\n", tids[0], tids[1]);
	fflush(stdout);
	return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
}

static int set_name(const char *name)
{
	return prctl(PR_SET_NAME, name ?: "whom");
}

static int set_user(const char *uid)
{
	return setresuid(uid ? (uid_t)strtoul(uid, NULL, 10) : 0, 0, 0);
}

/* `set` takes NULL for what the process had at first. */
static int change(int (*set)(const char *), const char *value)
{
	say("ready");
	if (getchar() == EOF || set(value) ||
	    mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED || set(NULL))
		return 1;
	say("seen");
	await_gate();
	first();
	if (set(value))
		return 1;
	second();
	if (set(NULL))
		return 1;
	third();
	return 0;
}

static int move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set);
}

static int cpus(void)
{
	if (move_to(0))
		return 1;
	get_ready();
	first();
	if (move_to(1))
		return 1;
	second();
	return 0;
}

static void *pool_thread(void *unused)
{
	await_gate();
	first();
	pthread_barrier_wait(&barrier);
	pause();
	return unused;
}

static int pool(unsigned count)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, count + 1);
	for (unsigned i = 0; i < count; i++) {
		if (pthread_create(&thread, NULL, pool_thread, NULL))
			return 1;
	}
	get_ready();
	pthread_barrier_wait(&barrier);
	say("done");
	return pause();
}

int main(int argc, char **argv)
{
	const char *argument = argc > 3 ? argv[3] : "";
	unsigned number = (unsigned)strtoul(argument, NULL, 10);

	if (argc < 3)
		return 2;
	seconds = strtod(argv[2], NULL);
	if (strcmp(argv[1], "family") == 0)
		return family();
	if (strcmp(argv[1], "pair") == 0)
		return pair();
	if (strcmp(argv[1], "name") == 0)
		return change(set_name, argument);
	if (strcmp(argv[1], "user") == 0)
		return change(set_user, argument);
	if (strcmp(argv[1], "cpus") == 0)
		return cpus();
	return strcmp(argv[1], "pool") == 0 ? pool(number) : 2;
}
