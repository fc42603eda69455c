/* Reading a running process from /proc. */
#pragma once

#include "capture/queue.h"

/*
 * Queues the events that would have told of `pid` as it is now, all at `time`: an exec, its
 * threads and its code. Each mmap's tid is a thread that still has the memory. Queues nothing for
 * a process that is gone; gives -EACCES, after the rest, if its mappings may not be read.
 * `whole` is false if it had no memory, or lost it meanwhile.
 */
int procfs_describe(u32 pid, u64 time, struct queue *queue, bool *whole, struct ktally_error *err);

/* Parses one line of a maps file in place. */
bool procfs_parse_mapping(char *line, struct mmap_event *mmap);

/* The thread's cgroup v2, which the caller frees; NULL if it is gone. */
char *procfs_cgroup(u32 pid, u32 tid);
