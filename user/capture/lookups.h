/*
 * Finding the binary behind a mapping. That takes far longer than making the mapping does, and a
 * process may map a few files many thousand times, so recent answers are used again.
 */
#pragma once

#include "store/store.h"

#define LOOKUP_BITS 8

struct lookup {
	u64 incarnation, inode;
	u32 major, minor;
	u64 binary;
	char *path; /* may be NULL */
	u64 time;   /* the answer holds for mappings that were made before this */
};

/* Starts as all zeroes but for the store. */
struct lookups {
	struct binary_store *store;
	struct lookup recent[1 << LOOKUP_BITS];
};

void lookups_free(struct lookups *lookups);

/* The process that has a mapping, and when it was made. */
struct mapper {
	u32 pid;
	u32 tid; /* the thread to ask in /proc */
	u64 incarnation;
	u64 time;
};

/* Sets the mapping's binary, which is 0 if memory has run out. */
void lookups_identify(struct lookups *lookups, const struct mapper *mapper,
		      struct mmap_event *mmap);

/*
 * Sets the path and the binary of a mapping that has only its inode, if the process has recently
 * been seen to map that file. The path is valid until the next lookup.
 */
bool lookups_recall(const struct lookups *lookups, const struct mapper *mapper,
		    struct mmap_event *mmap);
