/* Prints the nanoseconds that a small malloc() and its free() take. Usage: pairs COUNT */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LIVE 256

static void *volatile blocks[LIVE];

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

int main(__attribute__((unused)) int argc, char **argv)
{
	long count = strtol(argv[1], NULL, 10);
	double start;

	/* One block is sure to be sampled and to stay, so that free() has something to look for. */
	blocks[0] = malloc((size_t)16 << 30) ?: malloc(1 << 30);
	blocks[0] = NULL;
	start = cpu_ns();
	for (long i = 0; i < count; i++) {
		free(blocks[i % LIVE]);
		blocks[i % LIVE] = malloc(16 + (size_t)(i % 8) * 16);
	}
	printf("%.2f\n", (cpu_ns() - start) / (double)count);
	return 0;
}
