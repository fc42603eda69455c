/* What is particular to ktally's own heap profiles. */
#pragma once

#include "profile/profile.h"

/* A heap profile has these types side by side, in this order. */
enum heap_type {
	HEAP_ALLOC_OBJECTS,
	HEAP_ALLOC_SPACE,
	HEAP_INUSE_OBJECTS,
	HEAP_INUSE_SPACE,
	HEAP_PEAK_OBJECTS,
	HEAP_PEAK_SPACE,
	HEAP_TYPE_COUNT,
};

#define HEAP_PERIOD_TYPE "space"

#define LOST_FREES_COMMENT "ktally: frees were lost, so some memory shown as in use is not"
#define UNFOLLOWED_COMMENT "ktally: there were too many blocks, so some in use are not shown"

#define HEAP_SERIES_POINTS 512

/* The most bytes that were in use in each step of time. Starts as all zeroes. */
struct heap_series {
	u64 step_ns;
	size_t count;
	u64 bytes[HEAP_SERIES_POINTS];
	u64 last; /* what is in use now */
};

const char *heap_type_name(enum heap_type type);
const char *heap_type_unit(enum heap_type type);
/* Whether a type of this name tells the state at one moment, and is no sum over time. */
bool type_is_level(const char *name);

/* The index of the first heap type, or SIZE_MAX. */
size_t profile_heap_types(const struct profile *profile);
/* Why the memory in use may be wrong, or NULL. */
const char *profile_heap_doubt(const struct profile *profile);

/*
 * Merges the profile of the time that followed. What is in use is then that of `later`, and the
 * peak is the higher of the two.
 */
int profile_append(struct profile *target, const struct profile *later, struct ktally_error *err);

/* Says that `bytes` are in use from this long after the start. The steps grow as needed. */
void heap_series_add(struct heap_series *series, u64 offset_ns, u64 bytes);
/* A profile keeps its series in a comment. Reading gives false unless there is exactly one. */
void heap_series_store(const struct heap_series *series, struct profile *profile);
bool heap_series_read(struct heap_series *series, const struct profile *profile);
