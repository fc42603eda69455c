/* The file of libktally-alloc.so: giving one to a command, and finding the probe in any. */
#pragma once

#include <limits.h>

#include "symbols/probe_sites.h"

/*
 * Writes a copy into a new temporary folder, and puts it first in LD_PRELOAD. With a copy of its
 * own, a command can be probed with all its descendants, and no other process is. The caller
 * removes the copy after a failure too.
 */
int heap_library_offer(char *const *argv, char path[PATH_MAX], struct ktally_error *err);
/* Does nothing if `path` is empty. */
void heap_library_remove(const char *path);

bool heap_library_is_at(const char *path);
/* Whether a mapping's path is that of the copy that heap_library_offer() made. */
bool heap_library_is_offered(const char *offered, const char *path);

/* Appends the site that sets the rate, and then the probe. `mean` is a power of two. */
int heap_library_sites(int fd, u64 mean, probe_sites *sites, struct ktally_error *err);
