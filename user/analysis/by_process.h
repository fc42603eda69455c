/* Divides a profile by the pid label of its samples. */
#pragma once

#include "profile/list.h"

/* Adds a profile for each value of the pid label, or for `only` alone if that is not 0. */
int profile_split_by_pid(const struct profile *profile, u32 only, struct profile_list *list,
			 struct ktally_error *err);
/* Whether it has samples, and none of them has the label. */
bool profile_lacks_pids(const struct profile *profile);
