/*
 * Estimates how often each instruction of a function ran. A sample tells where time went, and most
 * of them land behind a few slow instructions. But all instructions of a basic block run equally
 * often, so they share its samples.
 */
#pragma once

#include "code/hits.h"

/* What one sample adds to the counts of its block, so that shares can be whole numbers. */
#define COUNTS_PER_SAMPLE 1000

struct frequency {
	u64 address;
	u32 size;
	s64 count;
};

/* Starts as all zeroes, and can be used again. */
struct frequencies {
	VEC(struct frequency) instructions;
	VEC(bool) starts_block; /* by offset */
};

/* `samples` are sorted, and lie in the code. Gives 0 or -ENOMEM. */
int frequencies_estimate(struct frequencies *frequencies, const struct code_reader *reader,
			 struct code code, const struct hit *samples, size_t count);
void frequencies_free(struct frequencies *frequencies);
