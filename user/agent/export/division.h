/*
 * A window, divided for a server. A series is the samples of one service, with those of the heap
 * apart. A part is a series, or as much of a large one as a server takes in one profile. Progress
 * is kept by the numbers of the parts, so a window must always be divided in the same way.
 */
#pragma once

#include "base/vec.h"
#include "profile/profile.h"

/* Pyroscope's default limits on the samples in a profile, and on the frames in a stack. */
#define PART_MAX_SAMPLES 16000
#define PART_MAX_DEPTH 1000
/*
 * Before compression. Pyroscope allows 4 MiB, but its rate limiter never admits a profile that is
 * larger than its burst size of 2 MB.
 */
#define PART_MAX_BYTES 1500000

/* The frame that takes the place of the middle of a deeper stack. */
#define SHORTENED_NAME "[frames left out]"

struct sample_span {
	const u32 *ids;
	size_t count;
};

struct part {
	struct sample_span own, series;
	const char *service;
	bool of_heap;
	u64 key;       /* of its series; the same in all windows */
	u64 samples;   /* how many were taken */
	size_t weight; /* an estimate of its size before compression, which errs on the high side */
};

struct division {
	struct profile *window;
	VEC(struct part) parts;
	size_t heap_types; /* the index of the first, or SIZE_MAX */
	u32 *order;	   /* the samples, by series */
	u32 *shortened;	   /* by stack: the one to send in its place, or 0 */
};

/* Gives the exact size of a part before compression. */
typedef int part_measure(const struct division *division, const struct part *part, size_t *size,
			 struct ktally_error *err);

/*
 * Takes ownership of the window, also if it fails. Gives its frames without a name a stand-in,
 * since Pyroscope would not show them. `measure` may be NULL, and parts are then cut by their
 * weight.
 */
int division_new(struct profile *window, part_measure *measure, struct division **division,
		 struct ktally_error *err);
void division_free(struct division *division);

bool division_is_heap_type(const struct division *division, size_t type);

/* A sample type of a copy. */
struct part_column {
	size_t type;   /* in the window */
	size_t source; /* the type whose values it gets */
	s64 divisor;
};

struct part_view {
	VEC(struct part_column) columns;
	bool (*keep_label)(void *context, const char *key);
	void *context;
};

/* Makes one profile of the samples of these parts. The caller frees it. */
int division_copy(const struct division *division, const struct part *const *chosen, size_t count,
		  const struct part_view *view, struct profile **copy, struct ktally_error *err);
