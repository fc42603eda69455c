/* Spends its time in handlers on a sigaltstack, from a function in_KIND for each kind. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../spin.h"

#define STACK_SIZE (128 << 10)
#define PAGE 4096
#define AUTODISARM (1U << 31) /* the C library's headers lack it */

static char static_stack[STACK_SIZE];
static void (*volatile work)(void);
static volatile int sink;

KEEP static void leaf(void)
{
	spin(0.02);
}

KEEP static void handler(int number)
{
	if (number == SIGUSR1)
		work();
	else
		leaf();
	sink = number;
}

KEEP static void deep(void)
{
	char room[100 << 10];

	leaf();
	__asm__ volatile("" : : "r"(room) : "memory");
}

KEEP static void nested(void)
{
	sink = raise(SIGUSR2);
}

KEEP static void blocked(void)
{
	sink = (int)write(STDOUT_FILENO, "blocked\n", 8);
	sink = pause();
}

static inline __attribute__((always_inline)) void run_on(void *stack, unsigned int flags,
							 void (*what)(void))
{
	work = what;
	if (sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE, .ss_flags = (int)flags },
			NULL) ||
	    raise(SIGUSR1) || sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL))
		abort();
}

static char *new_memory(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* It lies above the stack of the interrupted code. */
KEEP static void in_local(void)
{
	char stack[STACK_SIZE];

	run_on(stack, 0, leaf);
}

KEEP static void in_deep(void)
{
	run_on(static_stack, 0, deep);
}

/* At some of these places, the two signal frames share a page. Each stack is fresh. */
KEEP static void in_nested(void)
{
	for (int offset = 0; offset < PAGE; offset += PAGE / 8)
		run_on(new_memory(STACK_SIZE + PAGE) + offset, 0, nested);
}

KEEP static void in_disarmed(void)
{
	run_on(new_memory(STACK_SIZE), AUTODISARM, leaf);
}

KEEP static void *in_thread(void *stack)
{
	run_on(stack, 0, leaf);
	return NULL;
}

KEEP static void in_blocked(void)
{
	run_on(static_stack, 0, blocked);
}

/* With an argument, it waits in a handler for ever. */
int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
	pthread_t thread;

	(void)argv;
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	if (argc > 1)
		in_blocked();
	in_local();
	in_deep();
	in_nested();
	in_disarmed();
	return pthread_create(&thread, NULL, in_thread, static_stack) || pthread_join(thread, NULL);
}
