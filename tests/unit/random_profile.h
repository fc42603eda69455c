/* Small profiles that use every part of the model, and a way to compare them. */
#pragma once

#include "profile/profile.h"

/* Has the types samples/count and cpu/nanoseconds, functions f0 to f11, and labels. */
struct profile *random_profile(unsigned seed);

/* The values of one type, each weighted by a hash of all that its sample refers to. */
u64 profile_digest(const struct profile *profile, size_t type);
