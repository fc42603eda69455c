/* A process's generated code as a binary, named by its perf map. */
#pragma once

#include "symbols/store.h"

u64 jit_open(struct binary_store *store, u32 pid);
/* `path` is the mapping's. If it is that of a perf map, it overrides the pid. */
u64 jit_refer(struct binary_store *store, u32 pid, const char *path);

/* Whether a mapping of this name is of memory that only has a name so that it can be shared. */
bool path_is_shared_memory(const char *path);
