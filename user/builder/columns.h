/* Decides which sample types a stream's profiles have, and fills in the values of each sample. */
#pragma once

#include "analysis/heap.h"
#include "base/intern.h"
#include "profile/event.h"
#include "profile/profile.h"

/* In a recording, each sampler adds two values to every sample of the profile. */
#define MAX_SAMPLERS 4096

struct sampler_columns {
	u32 count, weight; /* indexes of types */
	bool in_wall, is_heap;
	u64 period;	      /* the weight of one sample; 0 if it varies */
	u64 samples, weights; /* the totals so far, to estimate the weight of lost samples */
};

/* Starts as all zeroes. */
struct columns {
	struct intern names; /* by type */
	VEC(const char *) units;
	VEC(struct sampler_columns) samplers;
	s64 *values;
	u32 wall; /* the index of the type that sums time on and off the CPU, or 0 */
	u32 heap; /* the index of the first of the heap's types, or 0 */
	bool live;
};

int columns_init(struct columns *columns, const struct stream_info *info, struct ktally_error *err);
void columns_free(struct columns *columns);

/* Gives a new profile its types and period. */
void columns_describe(const struct columns *columns, struct profile *profile);
/* Sets the default type. `sampler` is the first one that has samples in the profile. */
void columns_choose_default(const struct columns *columns, u32 sampler, struct profile *profile);

void columns_add_sample(struct columns *columns, const struct sample_event *sample,
			struct profile *profile, u32 stack, u32 labels);
void columns_add_lost(struct columns *columns, const struct lost_event *lost,
		      struct profile *profile, u32 stack, u32 labels);
void columns_add_heap(struct columns *columns, const u64 amounts[HEAP_TYPE_COUNT],
		      struct profile *profile, u32 stack, u32 labels);
