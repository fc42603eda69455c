/*
 * Rounds the times of samples to steps, so that the samples of one stack in one step are summed.
 * A stream's length is not known ahead, so the steps grow as it goes on. Each is a multiple of
 * those before it, and so all times are right to the last step.
 */
#pragma once

#include "base/util.h"

#define FIRST_STEP_NS NS_PER_MS
#define MAX_STEPS 10000

/* Starts as all zeroes. */
struct steps {
	u64 origin;	  /* if left at 0, the time of the first sample */
	u64 length;	  /* 0 before the first sample */
	size_t recurring; /* how many there were when the length last grew */
};

/* 1, 2, 10, 20, 100 ms and so on. */
u64 step_after(u64 length);

/*
 * Gives the time that stands for a sample. `waited` is the length of a wait that ends then, or 0.
 * `recurring` is how many sums are kept so far, beyond one for each stack. Steps grow with that
 * too.
 */
u64 steps_round(struct steps *steps, u64 time, u64 waited, size_t recurring);
