/* Several profiles made from one source, each with what tells it from the others. */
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
	u32 pid;		   /* 0 unless the profile is of one process */
	u64 group;		   /* the key by which its samples were gathered, or 0 */
	const char *heap_name;	   /* a string of `profile`, or NULL */
	u64 first_time, last_time; /* of its samples or its dump, on the source's clock; or 0 */
};

/* Starts as all zeroes, and owns the profiles. An entry's profile may be taken, leaving NULL. */
struct profile_list {
	VEC(struct profile_entry) entries;
};

/* Takes the entry's profile, also when it fails. */
int profile_list_add(struct profile_list *list, const struct profile_entry *entry,
		     struct ktally_error *err);
/* Leaves the list empty and usable. */
void profile_list_free(struct profile_list *list);
