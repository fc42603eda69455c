/* Reading a running process from /proc. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "profile/event.h"

typedef VEC(struct mmap_event) mmap_list;

struct listed_thread {
	u32 tid;
	char name[16];
};

/* What /proc says about a process. Starts as all zeroes. */
struct listing {
	VEC(struct listed_thread) threads; /* the main thread comes first */
	/* By address: all executable mappings, and the nearest mappings of files on either side. */
	mmap_list mappings;
	size_t lines;	/* how much had to be read */
	u32 memory_tid; /* a thread that still has the memory; 0 if none has */
	bool whole;	/* false if the memory was gone, or went during the reading */
	struct arena paths;
};

/*
 * Lists nothing for a process that is gone. Gives -EACCES, with the threads listed all the same,
 * if the mappings may not be read.
 */
int listing_read(struct listing *listing, u32 pid, struct ktally_error *err);
/* Lists only the mappings, as one thread has them. */
int listing_read_mappings(struct listing *listing, u32 pid, u32 tid, struct ktally_error *err);
void listing_free(struct listing *listing);

/* Parses one line of a maps file in place. */
bool procfs_parse_mapping(char *line, struct mmap_event *mmap);

/* Opens the thread's memory for reading. Returns a descriptor, or -1. */
int procfs_open_memory(u32 pid, u32 tid);

/*
 * The thread's cgroup under a controller of v1, or in v2 if that is NULL. The caller frees it. NULL
 * if the thread is gone.
 */
char *procfs_cgroup(u32 pid, u32 tid, const char *controller);
/* Where that path starts in the text of /proc/PID/cgroup; or NULL. */
const char *procfs_cgroup_line(const char *text, const char *controller);
