/*
 * Usage: burn MODE SECONDS [NUMBER]
 * Spends SECONDS of CPU time in a way whose right profile is known:
 *
 *   split      60% in sixty(), 30% in thirty() and 10% in ten()
 *   deep       in bottom(), below NUMBER calls of descend()
 *   paths      on ever new paths through left() and right(), which end in even() or odd() as the
 *              number of right() frames is
 *   syscalls   half in read() from reader(), and half in getrandom() from drawer()
 *   faults     touches NUMBER new pages in touch()
 *   threads    in each of NUMBER threads, in worker(), once standard input has ended; then in a
 *              child process, in offspring()
 *   brief      in each of NUMBER programs, one after the other; prints the CPU time that they took
 */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define PATH_LEVELS 24
#define ROUNDS 10
#define MAX_THREADS 64

static double seconds;
static char buffer[1 << 20];

KEEP static void sixty(void)
{
	spin(seconds * 0.6 / ROUNDS);
}

KEEP static void thirty(void)
{
	spin(seconds * 0.3 / ROUNDS);
}

KEEP static void ten(void)
{
	spin(seconds * 0.1 / ROUNDS);
}

KEEP static void split(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		sixty();
		thirty();
		ten();
	}
}

KEEP static void bottom(void)
{
	spin(seconds);
}

KEEP static void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		bottom();
}

KEEP static void even(void)
{
	for (int i = 0; i < 50000; i++)
		__asm__ volatile("");
}

KEEP static void odd(void)
{
	for (int i = 0; i < 50001; i++)
		__asm__ volatile("");
}

KEEP static void left(unsigned path, int level);
KEEP static void right(unsigned path, int level);

static inline __attribute__((always_inline)) void follow(unsigned path, int level)
{
	if (level < PATH_LEVELS)
		(path >> level & 1 ? right : left)(path, level + 1);
	else
		(__builtin_parity(path) ? odd : even)();
}

KEEP static void left(unsigned path, int level)
{
	follow(path, level);
}

KEEP static void right(unsigned path, int level)
{
	follow(path, level);
}

KEEP static void paths(void)
{
	for (unsigned path = 0; path % 16 || cpu_seconds() < seconds; path++)
		follow(path % (1U << PATH_LEVELS), 0);
}

KEEP static int reader(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	while (cpu_seconds() < seconds / 2) {
		if (read(fd, buffer, sizeof(buffer)) < 0)
			return 1;
	}
	return close(fd);
}

KEEP static int drawer(void)
{
	while (cpu_seconds() < seconds) {
		if (getrandom(buffer, sizeof(buffer), 0) < 0)
			return 1;
	}
	return 0;
}

KEEP static void touch(volatile char *memory, long pages)
{
	for (long i = 0; i < pages; i++)
		memory[i * 4096] = 1;
}

static int faults(long pages)
{
	size_t size = (size_t)pages * 4096;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, size, MADV_NOHUGEPAGE);
	touch(memory, pages);
	return 0;
}

KEEP static void *worker(void *unused)
{
	while (read(STDIN_FILENO, buffer, 1) > 0)
		;
	spin(seconds);
	return unused;
}

KEEP static void offspring(void)
{
	spin(seconds);
}

static int threads(long count)
{
	pthread_t ids[MAX_THREADS];

	if (count > MAX_THREADS)
		return 2;
	for (long i = 0; i < count; i++) {
		if (pthread_create(&ids[i], NULL, worker, NULL))
			return 1;
	}
	for (long i = 0; i < count; i++)
		pthread_join(ids[i], NULL);
	if (fork() == 0) {
		offspring();
		return 0;
	}
	return wait(NULL) < 0;
}

static int brief(char **argv, long count)
{
	struct rusage usage;
	pid_t pid;

	for (long i = 0; i < count; i++) {
		if (posix_spawnp(&pid, argv[0], NULL, NULL,
				 (char *[]){ argv[0], "deep", argv[2], "3", NULL }, environ))
			return 1;
		waitpid(pid, NULL, 0);
	}
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("%f\n", (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
	return 0;
}

int main(int argc, char **argv)
{
	long number = argc > 3 ? strtol(argv[3], NULL, 10) : 1;

	if (argc < 3)
		return 2;
	seconds = strtod(argv[2], NULL);
	if (strcmp(argv[1], "split") == 0)
		split();
	else if (strcmp(argv[1], "deep") == 0)
		descend(number);
	else if (strcmp(argv[1], "paths") == 0)
		paths();
	else if (strcmp(argv[1], "syscalls") == 0)
		return reader() || drawer();
	else if (strcmp(argv[1], "faults") == 0)
		return faults(number);
	else if (strcmp(argv[1], "threads") == 0)
		return threads(number);
	else if (strcmp(argv[1], "brief") == 0)
		return brief(argv, number);
	else
		return 2;
	return 0;
}
