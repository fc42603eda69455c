#pragma once

#include "base/input.h"
#include "profile/profile.h"

/* Reads the bytes, and if they are a profile, takes it through the writers and views. */
void read_and_view(const u8 *data, size_t size,
		   int (*read)(struct input *, struct profile **, struct ktally_error *));
