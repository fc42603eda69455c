/* Collects the stacks of folded lines and their counts, and makes a profile of them. */
#pragma once

#include "base/intern.h"
#include "formats/folded_count.h"
#include "profile/profile.h"

struct folded_sum {
	folded_count base, value;
	bool seen;
};

/* Set `profile` to a new one, and leave the rest as zeroes. */
struct folded_stacks {
	struct profile *profile;
	struct intern tokens;	     /* frames as they are spelled, outermost function first */
	VEC(u32) frames;	     /* one for each token */
	VEC(struct folded_sum) sums; /* by the id of the stack */
	VEC(u32) stack;
	VEC(struct profile_line) lines;
	bool failed; /* memory has run out */
};

/* Frees the profile too, unless the caller has taken it and left NULL. */
void folded_stacks_free(struct folded_stacks *stacks);

/* Adds a line's counts to those of "root;caller;leaf". Returns whether it has had a line before. */
bool folded_stacks_add(struct folded_stacks *stacks, struct span text, folded_count base,
		       folded_count value);

/* Whether a function is both a leaf and a caller. Call it before folded_stacks_finish(). */
bool folded_stacks_leaf_is_caller(struct folded_stacks *stacks);

/* Gives the profile its sample type and samples. With `difference`, those of the base too. */
int folded_stacks_finish(struct folded_stacks *stacks, bool difference, struct ktally_error *err);
