/*
 * A process's generated code as a binary. Its names come from the runtimes that are attached to it.
 */
#pragma once

#include "store/registry.h"

/* These give an id, or 0 if out of memory. One is for a running process, one for a recording's. */
u64 generated_open(struct binary_store *store, u32 pid);
u64 generated_refer(struct binary_store *store, u32 pid);

/* Tells its runtimes of a file that one of them claims. Gives `id` back, or 0 if out of memory. */
u64 generated_add_file(struct binary_store *store, u64 id, const struct mmap_event *mmap);
