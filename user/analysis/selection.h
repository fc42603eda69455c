/*
 * A selection is the set of samples that pass the filters, from a profile and from any base that it
 * is compared with. The two sides share one table of names. Sums of their values cannot overflow.
 */
#pragma once

#include "analysis/calls.h"
#include "analysis/summary.h"
#include "analysis/weighting.h"
#include "base/vec.h"

/* With all zeroes, every sample is selected, with the default type. */
struct selection_options {
	const struct profile *base;
	/* At most one of these: scale the base to the same selection_whole(), or duration. */
	bool normalize, rate;
	const char *type; /* the name of a sample type */
	/* If no `type` is named, count samples rather than weigh them, unless they are waits. */
	bool prefer_counts;
	/* A stack must have a function that matches `focus`, and none that matches `ignore`. */
	const char *focus, *ignore;
	bool ignored_is_no_part; /* of the whole; only without `focus` */
	/*
	 * Functions and binaries that match are removed from stacks, so their callers get their
	 * cost.
	 */
	const char *hide;
	/* KEY=VALUE or KEY!=VALUE. Of several KEY=VALUE with one key, one must hold. */
	const char *const *labels;
	size_t label_count;
	/* What stacks show. `focus` and `ignore` see all frames, whichever those are. */
	enum frame_view frames;
	bool separate_namesakes; /* add their files to script functions that share a name */
};

/* An amount on both sides. That of the base has not been scaled yet. */
struct cost {
	s64 value, base;
	float variance, base_variance; /* of the unscaled amounts; only in a comparison */
};

struct side {
	const struct profile *profile;
	size_t type;
	struct summary summary;
	struct weighting weighting;
};

struct pick {
	u32 sample; /* in its side's profile */
	u32 stack;  /* for the selection's calls */
	struct cost cost;
	const struct side *side;
};

struct selection {
	struct side own, base;
	bool has_base, filtered, normalized, by_rate, whole_is_kept;
	enum frame_view view;  /* FRAMES_UNSET if there are no script frames */
	struct cost all, kept; /* the sums before and after filtering */
	struct cost labelled;  /* the sums after the label filters alone */
	VEC(struct pick) picks;
	struct calls *calls;
	const struct profile *frames; /* the profile that `calls` refers to */
	struct profile *joined;	      /* with a base: the stacks of both sides */
	struct profile *halves[2];    /* the two sides, if the profile was a difference */
};

/* Checks the form of the label filters. A failure is a usage error. */
int selection_check(const struct selection_options *options, struct ktally_error *err);

/*
 * Warns of label filters whose value no sample has, and lists the values that exist. It is no
 * error, because a script may well ask for a process that was idle.
 */
int selection_check_values(const struct profile *profile, const struct selection_options *options,
			   const struct ktally_log *log, struct ktally_error *err);

/* Borrows the profile and the base. A profile that is a difference brings its own base. */
int selection_new(const struct profile *profile, const struct selection_options *options,
		  struct selection **selection, struct ktally_error *err);
void selection_free(struct selection *selection);

/*
 * The sums that shares are compared within. Labels narrow them. `focus` and `ignore` do not, or the
 * function in focus would have the same share on both sides.
 */
struct cost selection_whole(const struct selection *selection);

/* What amounts of the base are multiplied by: 1, unless it is normalized or compared by rate. */
long double selection_factor(const struct selection *selection);
/* Multiplies an amount of the base by that. */
s64 selection_scale(const struct selection *selection, s64 base);

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->value += cost.value;
	sum->base += cost.base;
	sum->variance += cost.variance;
	sum->base_variance += cost.base_variance;
}
