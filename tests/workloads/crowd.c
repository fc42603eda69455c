/*
 * Usage: crowd COUNT MODE
 * Makes COUNT executable mappings, prints "ready", and then works for a tenth of the time until it
 * is killed. MODE says what else it does:
 *   still    nothing
 *   move     moves a page of code with mremap, and works in it
 *   race     the same, with no rest in between
 *   fork     leaves each piece of work to a new child
 *   flood    changes the protection of a page 20,000 times before each piece of work
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define PAGE 4096L
#define CODE (PROT_READ | PROT_EXEC)
#define WORK_SECONDS 0.01
#define REST_MICROSECONDS 90000

typedef void count_down(long count);

extern const char image[] __asm__("__executable_start");

/* It refers to nothing else, so it runs wherever its page is mapped. */
KEEP __attribute__((aligned(64))) static void portable(long count)
{
	while (count--)
		__asm__ volatile("");
}

KEEP static void work(const char *page)
{
	count_down *copy = (count_down *)(page + ((const char *)portable - image) % PAGE);

	for (double end = cpu_seconds() + WORK_SECONDS; cpu_seconds() < end;)
		copy(200000);
}

static char *map_page(int fd)
{
	off_t offset = ((const char *)portable - image) / PAGE * PAGE;
	char *page = mmap(NULL, PAGE, CODE, MAP_PRIVATE, fd, offset);

	if (page == MAP_FAILED)
		exit(1);
	return page;
}

static void work_in_child(const char *page)
{
	pid_t child = fork();

	if (!child) {
		work(page);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	int fd = open("/proc/self/exe", O_RDONLY);
	char *page = NULL, *spare;

	if (count < 1)
		return 2;
	spare = mmap(NULL, 4096 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long i = 0; i < count; i++)
		page = map_page(fd);
	puts("ready");
	fflush(stdout);
	for (long round = 0;; round++) {
		if (!strcmp(argv[2], "move") || !strcmp(argv[2], "race"))
			page = mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
				      spare + round % 4096 * PAGE);
		for (int i = 0; !strcmp(argv[2], "flood") && i < 20000; i++)
			mprotect(spare, PAGE, i % 2 ? CODE : PROT_READ);
		if (!strcmp(argv[2], "fork"))
			work_in_child(page);
		else
			work(page);
		if (strcmp(argv[2], "race") != 0)
			usleep(REST_MICROSECONDS);
	}
}
