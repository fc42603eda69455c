#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals: those are for the program. Gives 0 or a negative code. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
