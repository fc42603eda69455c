/*
 * Makes the profiles of a trace: one for each subject if they are split, and otherwise one for all.
 */
#pragma once

#include "formats/perfetto/names.h"
#include "formats/perfetto/renames.h"

/* A process's samples, or a dump of one of its heaps. */
struct subject {
	s64 first_time, last_time;
	u32 pid;
	u32 heap; /* a string, for native heaps */
};

struct results {
	struct reading *reading;
	const struct catalog *catalog;
	const struct names *names;
	const struct renames *renames;
	struct profile_list *list;
	enum profile_kind kind;
	size_t begun;
	u64 size; /* roughly, of all profiles */
	/* These describe the current subject. */
	struct profile *profile;
	u32 pid, labels;
	struct map frames;
	VEC(u32) stack;
};

void results_free(struct results *results);

/* Fails if this many subjects would make too many profiles. Call it before making any. */
void results_check_count(struct reading *reading, size_t subjects);
/* Fails if samples of this total size would take too much memory. */
void results_check_size(struct reading *reading, u64 size);
u64 results_sample_size(size_t depth);

/* Starts on a subject. `types` has the names of a count and a size in turn, and ends with NULL. */
void results_begin(struct results *results, const struct subject *subject,
		   const char *const *types);
/* Labels the CPU samples that follow with this trace time, unless it is negative. */
void results_set_time(struct results *results, s64 time);
/* Adds a sample with a stack of the catalog. */
void results_add(struct results *results, u32 stack, const s64 *values);

/* Returns a frame of the subject's profile that has only this name, and no address. */
u32 results_named_frame(struct results *results, const char *name);
/* Adds a sample with such frames, leaf first. */
void results_add_frames(struct results *results, const u32 *frames, size_t depth,
			const s64 *values);
