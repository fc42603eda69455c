/* What to profile or trace. */
#pragma once

#include "capture/cpu_list.h"
#include "capture/name_pattern.h"

enum target_kind {
	TARGET_NONE,
	TARGET_COMMAND,	  /* one paused process: from its exec on, with all its descendants */
	TARGET_PROCESSES, /* running processes, with their threads and later children */
	TARGET_THREADS,	  /* running threads, and nothing that they start */
	TARGET_NAME,	  /* each process, for as long as its name matches */
	TARGET_USER,	  /* each thread, for as long as this is its real user */
	TARGET_CGROUP,	  /* a cgroup v2 and all below it */
	TARGET_MACHINE,
};

struct target {
	enum target_kind kind;
	const u32 *pids; /* for TARGET_THREADS: the process of each thread */
	size_t pid_count;
	const u32 *tids;  /* as many as `pids` */
	bool descendants; /* TARGET_PROCESSES: also those that they have already */
	const struct name_pattern *name;
	u32 uid;
	const struct cpu_list *cpus; /* only while it runs on these, if not NULL */
	char *const *argv;	     /* of a command; may be NULL */
	const char *cgroup;	     /* a folder, or a path as /proc/PID/cgroup shows it */
};

/* Whether a process can enter and leave the target by changing its own name or user. */
static inline bool target_is_by_trait(const struct target *target)
{
	return target->kind == TARGET_NAME || target->kind == TARGET_USER;
}

/* Whether the target has this thread by its id. */
bool target_names_thread(const struct target *target, u32 tid);

/* Finds where cgroup v2 is mounted. */
int cgroup_mount_point(char *path, size_t size);
/* The same for a controller of cgroup v1, or for v2 if that is NULL. */
int cgroup_find_mount(const char *controller, char *path, size_t size);

/* Returns a descriptor of the folder of the cgroup that `path` means, or a negative code. */
int cgroup_open(const char *path, struct ktally_error *err);

/* Calls `visit` for each process that the target has now, until it returns other than 0. */
int target_for_each_process(const struct target *target, int (*visit)(void *context, u32 pid),
			    void *context, struct ktally_error *err);

/* The same for the target's threads. */
int target_for_each_thread(const struct target *target, int (*visit)(void *context, u32 tid),
			   void *context, struct ktally_error *err);

/* The same for the threads of one process. A process that is gone has none. */
int process_for_each_thread(u32 pid, int (*visit)(void *context, u32 tid), void *context);

/* Reads the name that the kernel keeps for a process. False if it is gone. */
bool process_read_name(u32 pid, char name[PROCESS_NAME_SIZE]);
