/* What to profile or trace. */
#pragma once

#include "base/error.h"

enum target_kind {
	TARGET_NONE,
	TARGET_COMMAND,	  /* one paused process: from its exec on, with all its descendants */
	TARGET_PROCESSES, /* running processes, with their threads and later children */
	TARGET_CGROUP,	  /* a cgroup v2 and all below it */
	TARGET_MACHINE,
};

struct target {
	enum target_kind kind;
	const u32 *pids;
	size_t pid_count;
	const char *cgroup; /* a folder, or a path as /proc/PID/cgroup shows it */
};

/* Finds where cgroup v2 is mounted. */
int cgroup_mount_point(char *path, size_t size);

/* Returns a descriptor of the folder of the cgroup that `path` means, or a negative code. */
int cgroup_open(const char *path, struct ktally_error *err);

/* Calls `visit` for each process that the target has now, until it returns other than 0. */
int target_for_each_process(const struct target *target, int (*visit)(void *context, u32 pid),
			    void *context, struct ktally_error *err);

/* The same for the threads of one process. A process that is gone has none. */
int process_for_each_thread(u32 pid, int (*visit)(void *context, u32 tid), void *context);
