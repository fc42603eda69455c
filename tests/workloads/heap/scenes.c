/*
 * Allocations whose sums are known. Usage: scenes SCENE [gated]
 * With "gated" it says "ready", and begins when its standard input ends.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static
#define MIB ((size_t)1 << 20)
#define THREADS 8
#define BLOCKS_A_THREAD 2000

void *volatile sink;
static volatile size_t too_much = SIZE_MAX / 2;

static void check(int condition)
{
	if (!condition)
		abort();
}

__attribute__((constructor, noinline)) static void before_main(void)
{
	sink = malloc(777);
}

SITE void leak(int count, size_t size)
{
	while (count--)
		sink = malloc(size);
}

SITE void churn(long count, size_t size)
{
	while (count--) {
		sink = malloc(size);
		free(sink);
	}
}

SITE void zeroed(void)
{
	sink = calloc(10, 30);
	check(!calloc(too_much, 4));
}

SITE void aligned(void)
{
	void *block;

	check(!posix_memalign(&block, 256, 1000) && (uintptr_t)block % 256 == 0);
	free(block);
	sink = aligned_alloc(64, 128);
	sink = memalign(128, 20);
	sink = valloc(3);
}

SITE void *first_size(void)
{
	return malloc(100);
}

SITE void grown(void)
{
	char *block = realloc(first_size(), 5000);

	sink = reallocarray(block, 3, 2000);
	check(!realloc(sink, too_much) && errno == ENOMEM);
}

static void *map(void *start, size_t size, int protection)
{
	return mmap(start, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0),
		    -1, 0);
}

/* Leaves 5 of 8 MB, in two pieces. */
SITE void mapped(void)
{
	char *start = map(NULL, 8 * MIB, PROT_READ | PROT_WRITE);

	check(!munmap(start + 2 * MIB, MIB) && !munmap(start, MIB));
	map(start + 7 * MIB, MIB, PROT_NONE);
}

SITE void reserved(void)
{
	sink = map(NULL, 100 * MIB, PROT_NONE);
}

SITE void remapped(void)
{
	sink = mremap(map(NULL, MIB, PROT_READ), MIB, 3 * MIB, MREMAP_MAYMOVE);
}

SITE void spike(void)
{
	sink = malloc(64 * MIB);
	free(sink);
}

static void each_call(void)
{
	leak(1000, 24);
	churn(2000, 100);
	zeroed();
	aligned();
	grown();
	spike();
	mapped();
	reserved();
	remapped();
}

static void *blocks[THREADS][BLOCKS_A_THREAD];
static pthread_barrier_t all_made;

SITE void produce(void **own)
{
	for (int i = 0; i < BLOCKS_A_THREAD; i++)
		own[i] = malloc(48);
}

/* Frees three of every four blocks of the next thread. */
static void *exchange(void *argument)
{
	size_t index = (size_t)argument;

	produce(blocks[index]);
	pthread_barrier_wait(&all_made);
	for (int i = 0; i < BLOCKS_A_THREAD; i++)
		if (i % 4)
			free(blocks[(index + 1) % THREADS][i]);
	return NULL;
}

static void threads(void)
{
	pthread_t started[THREADS];

	pthread_barrier_init(&all_made, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		check(!pthread_create(&started[i], NULL, exchange, (void *)i));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(started[i], NULL);
}

static sem_t running, stopped, resumed;

static void map_a_page(void)
{
	check(!munmap(map(NULL, 1, PROT_READ), 1));
}

static void stay_stopped(__attribute__((unused)) int number)
{
	sem_post(&stopped);
	sem_wait(&resumed);
}

static void *keep_mapping(void *unused)
{
	for (;;) {
		map_a_page();
		sem_trywait(&running);
		sem_post(&running);
	}
	return unused;
}

/* As a garbage collector does, maps memory while a signal holds another thread. */
static void collect(void)
{
	pthread_t mutator;

	alarm(120);
	sem_init(&running, 0, 0);
	sem_init(&stopped, 0, 0);
	sem_init(&resumed, 0, 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = stay_stopped }, NULL);
	check(!pthread_create(&mutator, NULL, keep_mapping, NULL));
	for (int i = 0; i < 40; i++) {
		sem_wait(&running);
		pthread_kill(mutator, SIGUSR1);
		sem_wait(&stopped);
		map_a_page();
		sem_trywait(&running);
		sem_post(&resumed);
	}
}

static void *outlive(void *main_thread)
{
	char byte;

	pthread_join((pthread_t)main_thread, NULL);
	leak(10, 1000);
	check(!read(STDIN_FILENO, &byte, 1));
	return NULL;
}

/* The main thread ends at the first line of standard input, and the process at its end. */
static void headless(void)
{
	pthread_t survivor;
	char byte;

	check(read(STDIN_FILENO, &byte, 1) == 1);
	check(!pthread_create(&survivor, NULL, outlive, (void *)pthread_self()));
	pthread_exit(NULL);
}

SITE void *inherited(void)
{
	return malloc(1111);
}

SITE void in_child(void)
{
	sink = malloc(2222);
}

SITE void before_exec(void)
{
	sink = malloc(3333);
}

SITE void after_exec(void)
{
	sink = malloc(5555);
}

static void family(char *self)
{
	void *block = inherited();
	int status;

	if (!fork()) {
		free(block);
		in_child();
		_exit(0);
	}
	check(wait(&status) > 0 && !status);
	before_exec();
	execlp(self, self, "after_exec", NULL);
	abort();
}

SITE void small(void)
{
	churn(64 * MIB / 32, 32);
}

SITE void middle(void)
{
	churn(1024, MIB / 16);
}

SITE void large(void)
{
	leak(16, 4 * MIB);
}

/* Leaks 1 MB for each line of its standard input, and answers with a line. */
static void steps(void)
{
	char line[16];

	while (read(STDIN_FILENO, line, sizeof(line)) > 0) {
		leak(16, MIB / 16);
		spike();
		check(write(STDOUT_FILENO, "step\n", 5) == 5);
	}
}

int main(int argc, char **argv)
{
	char byte;

	if (argc > 2) {
		check(write(STDOUT_FILENO, "ready\n", 6) == 6);
		check(!read(STDIN_FILENO, &byte, 1));
	}
	if (!strcmp(argv[1], "calls")) {
		each_call();
	} else if (!strcmp(argv[1], "threads")) {
		threads();
	} else if (!strcmp(argv[1], "collect")) {
		collect();
	} else if (!strcmp(argv[1], "headless")) {
		headless();
	} else if (!strcmp(argv[1], "family")) {
		family(argv[0]);
	} else if (!strcmp(argv[1], "after_exec")) {
		after_exec();
	} else if (!strcmp(argv[1], "sizes")) {
		small();
		middle();
		large();
	} else if (!strcmp(argv[1], "flood")) {
		churn(3000, 100);
	} else if (!strcmp(argv[1], "steps")) {
		steps();
	}
	return 0;
}
