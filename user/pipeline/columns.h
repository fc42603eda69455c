/* The sample types that a stream's samplers get, and the values of each sample. */
#pragma once

#include "base/intern.h"
#include "profile/event.h"
#include "profile/profile.h"

/* Each gives a recording two values in every sample. */
#define MAX_SAMPLERS 4096

struct sampler_columns {
	u32 count, weight; /* indexes of types */
	bool in_wall;
	u64 period;	      /* the weight of one sample; 0 if it varies */
	u64 samples, weights; /* so far, to estimate what a lost one weighed */
};

/* Starts as all zeroes. */
struct columns {
	struct intern names; /* by type */
	VEC(const char *) units;
	VEC(struct sampler_columns) samplers;
	s64 *values;
	u32 wall; /* the index of the type that sums time on and off the CPU, or 0 */
	bool live;
};

int columns_init(struct columns *columns, const struct stream_info *info, struct ktally_error *err);
void columns_free(struct columns *columns);

/* Gives a new profile its types and period. */
void columns_describe(const struct columns *columns, struct profile *profile);
/* Sets the default type, given the first of the samplers that have samples in the profile. */
void columns_choose_default(const struct columns *columns, u32 sampler, struct profile *profile);

void columns_add_sample(struct columns *columns, const struct sample_event *sample,
			struct profile *profile, u32 stack, u32 labels);
void columns_add_lost(struct columns *columns, const struct lost_event *lost,
		      struct profile *profile, u32 stack, u32 labels);
