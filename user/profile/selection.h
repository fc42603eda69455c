/*
 * The samples that an analysis looks at: those of a profile, and of a base to compare it with,
 * that pass the filters. Both share one table of names. No sum of their values overflows.
 */
#pragma once

#include "base/vec.h"
#include "profile/calls.h"
#include "profile/summary.h"

/* All zeroes means every sample, by the default type. */
struct selection_options {
	const struct profile *base;
	bool normalize;	    /* scale the base to the profile's total */
	const char *type;   /* the name of a sample type */
	bool prefer_counts; /* with no `type`: the number of samples, unless they are waits */
	/* Patterns, of which a stack must and must not have a match. */
	const char *focus, *ignore;
	/* The functions and binaries whose calls then leave the stacks, and their cost to callers.
	 */
	const char *hide;
	/* KEY=VALUE or KEY!=VALUE. Of several KEY=VALUE with one key, one must hold. */
	const char *const *labels;
	size_t label_count;
};

/* An amount in the profile and, not yet scaled, in the base. */
struct cost {
	s64 value, base;
};

struct side {
	const struct profile *profile;
	size_t type;
	struct summary summary;
};

struct pick {
	u32 sample; /* in its side's profile */
	u32 stack;  /* for the selection's calls */
	struct cost cost;
	const struct side *side;
};

struct selection {
	struct side own, base;
	bool has_base, filtered, normalized;
	struct cost all, kept; /* the sums before and after filtering */
	VEC(struct pick) picks;
	struct calls *calls;
	const struct profile *frames; /* the profile that `calls` refers to */
	struct profile *joined;	      /* with a base: the stacks of both sides */
};

/* Checks the form of the label filters. A failure is a usage error. */
int selection_check(const struct selection_options *options, struct ktally_error *err);

/* Borrows the profile and the base. */
int selection_new(const struct profile *profile, const struct selection_options *options,
		  struct selection **selection, struct ktally_error *err);
void selection_free(struct selection *selection);

/* An amount of the base as it is compared: normalized, if that was asked for. */
s64 selection_scale(const struct selection *selection, s64 base);

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->value += cost.value;
	sum->base += cost.base;
}
