/* The files that a recording names. A file is used only if it can be shown to be the one. */
#pragma once

#include "store/registry.h"

/* The key has a build-id, or else a device and an inode. NULL if out of memory. */
struct binary *recorded_refer(struct binary_store *store, struct binary_key key, const char *path,
			      u64 time);
