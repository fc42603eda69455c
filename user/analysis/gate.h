/* Finds the functions whose share of the filtered total has grown by more than chance explains. */
#pragma once

#include "analysis/table.h"

/* Shares go from 0 to 1. */
struct growth {
	const char *name;
	bool is_total; /* the function's own code has grown less; these are with its callees */
	double before, after, noise;
};

/* Starts as all zeroes. */
struct gate {
	VEC(struct growth) growths; /* the surest first; functions' own code before their callees */
	bool knows_noise;
	double most_noise; /* of any function */
	struct selection *selection;
};

/*
 * Lists those whose growth, less its noise, is above `limit`. Borrows the profile and its base.
 * Fails if a side has no samples. Call gate_free() in either case.
 */
int gate_check(const struct profile *profile, const struct selection_options *options, double limit,
	       struct gate *gate, struct ktally_error *err);
void gate_free(struct gate *gate);
