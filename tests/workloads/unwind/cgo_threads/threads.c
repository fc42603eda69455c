#include <pthread.h>
#include <unistd.h>

#include "../../spin.h"

void goSpin(void);
void c_spin(void);
void c_block(void);
void c_start_thread(void);

/* This moves Go's own thread-local variable from its usual place. */
static __thread volatile long counters[8];

KEEP void c_spin(void)
{
	/* Go keeps its goroutine in this register. */
	__asm__ volatile("xor %%r14, %%r14" : : : "r14");
	counters[1]++;
	spin(0.05);
}

KEEP void c_block(void)
{
	for (;;)
		pause();
}

KEEP static void *c_thread(void *argument)
{
	goSpin();
	return argument;
}

KEEP void c_start_thread(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, c_thread, NULL))
		pthread_join(thread, NULL);
}
