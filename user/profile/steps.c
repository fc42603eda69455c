#include "profile/steps.h"

/* What the steps of one length may add, unless that would leave too few to find a spike by. */
#define MOST_RECURRING 100000
#define FEWEST_STEPS 500

u64 step_after(u64 length)
{
	u64 digit = length;

	while (digit >= 10)
		digit /= 10;
	return length * (digit == 2 ? 5 : 2);
}

static bool must_grow(const struct steps *steps, u64 elapsed, size_t recurring)
{
	return elapsed / steps->length >= MAX_STEPS ||
	       (recurring > steps->recurring + MOST_RECURRING &&
		elapsed / step_after(steps->length) >= FEWEST_STEPS);
}

u64 steps_round(struct steps *steps, u64 time, u64 waited, size_t recurring)
{
	u64 within;

	if (time > INT64_MAX)
		return time;
	if (!steps->length) {
		steps->origin = steps->origin ?: time;
		steps->length = FIRST_STEP_NS;
	}
	if (time < steps->origin)
		return time;
	while (must_grow(steps, time - steps->origin, recurring)) {
		steps->length = step_after(steps->length);
		steps->recurring = recurring;
	}
	within = (time - steps->origin) % steps->length;
	if (!waited)
		return time - within;
	/*
	 * Readers count a wait back from its time. One that began in this step stays within it if
	 * it ends with the step. Any other keeps its time, and a thread has one of those at most.
	 */
	return waited <= within ? time - within + steps->length - 1 : time;
}
