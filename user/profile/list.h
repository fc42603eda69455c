/* Several profiles made from one source, each with the process or heap that it describes. */
#pragma once

#include "base/vec.h"
#include "profile/profile.h"

enum profile_kind {
	PROFILE_SAMPLES,
	PROFILE_HEAP,
	PROFILE_JAVA_HEAP,
};

struct profile_entry {
	struct profile *profile;
	enum profile_kind kind;
	u32 pid;	       /* 0 unless the profile is of one process */
	u64 group;	       /* the key by which its samples were gathered, or 0 */
	const char *heap_name; /* a string of `profile`, or NULL */
	/*
	 * The times of its first and last sample, or of its dump, on the source's clock; 0 if
	 * unknown.
	 */
	u64 first_time, last_time;
};

/* Starts as all zeroes, and owns the profiles. An entry's profile may be taken, leaving NULL. */
struct profile_list {
	VEC(struct profile_entry) entries;
};

/* The list takes over the entry's profile. If the call fails, the profile is freed. */
int profile_list_add(struct profile_list *list, const struct profile_entry *entry,
		     struct ktally_error *err);
/* Leaves the list empty and usable. */
void profile_list_free(struct profile_list *list);
