/*
 * A file in which a process describes its generated code, and which it has mapped to say where it
 * is. Unlike a binary, it goes on changing, so only its inode can prove which file it is.
 */
#pragma once

#include "store/registry.h"

struct announced {
	struct runtime_file file;
	struct binary_store *store;
	bool recorded;
	u32 pid;
	u64 start, end; /* of the mapping */
	u64 device, inode;
	u64 root; /* the process's, or 0 */
	char path[];
};

/* The caller frees it. NULL if out of memory. */
struct announced *announced_new(struct binary_store *store, u32 pid, bool recorded,
				const struct mmap_event *mmap);
bool announced_is_of(const struct announced *announced, const struct mmap_event *mmap);
