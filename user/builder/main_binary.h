/*
 * Finds a profile's main binary. In a recording it is that of the first sample that has one. In a
 * live capture it is the one with the most samples.
 */
#pragma once

#include "base/map.h"
#include "builder/options.h"
#include "builder/resolver.h"

/* Starts as all zeroes. */
struct main_binary {
	u32 first; /* its mapping; 0 while there is only a stand-in */
	bool mismatched;
	/* The main mapping of the last sample: its serial number, and its id in the profile. */
	u64 last_serial;
	u32 last;
	struct map counts; /* live samples, by main mapping */
};

/* Comes before a sample or a loss gets its frames, so that the profile's first mapping is right. */
int main_binary_note(struct main_binary *self, const struct builder_options *options,
		     const struct walk *walk, const struct event *event, struct ktally_error *err);
/* Gives its mapping, or 0. */
u32 main_binary_choose(const struct main_binary *self);
void main_binary_free(struct main_binary *self);
