/*
 * Merges profiles, such as an agent's windows, and remembers which of them each sample came from. A
 * label holds the window's number, except on the samples of the first.
 */
#pragma once

#include "base/vec.h"
#include "profile/profile.h"

#define WINDOW_KEY "ktally_window"

struct window_time {
	s64 start_ns, end_ns; /* wall clock; 0 if unknown */
	s64 duration_ns;
};

/* Starts as all zeroes, and stays empty until there are two. The caller frees the list. */
struct windows {
	VEC(struct window_time) list;
	/* To bound the memory, each 2^shift windows in a row have the number of the first. */
	unsigned int shift;
	size_t most_samples; /* beyond these, the shift grows; 0 for the default */
};

/* As profile_merge_common(). `windows` may be NULL. */
int windows_merge(struct windows *windows, struct profile **sum, const struct profile *next,
		  struct ktally_error *err);

/* The number of the window that a sample of the sum belongs to. */
size_t windows_number(const struct windows *windows, const struct profile *sum, u32 sample);
