/* Chooses allocations by their bytes, and tells ktally of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/protocol.h"

#define EXPORTED __attribute__((visibility("default")))
#define likely(condition) __builtin_expect(!!(condition), 1)

#pragma GCC visibility push(hidden)

struct thread_state {
	size_t left; /* bytes until sampler_chooses() has to be asked */
	uint64_t random;
	uint8_t rate; /* with which `left` was drawn */
	bool drawn;   /* false in a new thread */
	bool due;     /* a sample is due when `left` runs out; else only a new draw is */
	bool busy;    /* in the library's own work, which a signal handler must not enter again */
};

/* The other models of thread-local storage may call malloc(). */
extern __thread struct thread_state thread __attribute__((tls_model("initial-exec")));
extern volatile struct heap_semaphores semaphores;
/* Another malloc() comes before the library's. */
extern bool malloc_is_bypassed;

void probe(enum heap_message message, uint64_t block, uint64_t size, uint64_t rate);

/* All that most allocations cost. If it gives false, ask sampler_chooses(). */
static inline bool sampler_skips(size_t size)
{
	if (!semaphores.listening)
		return true;
	if (size >= thread.left)
		return false;
	thread.left -= size;
	return true;
}

bool sampler_chooses(size_t size);
/* Reports the allocation that was chosen last, and gives its number. */
uint64_t sampler_report(size_t size);
/* For the child of a fork, which must not choose the same bytes as its siblings. */
void sampler_reset(void);

#pragma GCC visibility pop
