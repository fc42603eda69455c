/* What a tracker holds. Only tracker.c changes it. */
#pragma once

#include <sys/queue.h>

#include "process/space.h"

struct thread {
	struct process *process;
	char *name; /* NULL for the main thread: the process has its name, and may outlive it */
	u32 tid;
	bool exited;
	u64 last_seen;
	TAILQ_ENTRY(thread) link;
};

struct process {
	u32 pid;
	u32 running; /* threads that have not exited */
	u64 incarnation;
	bool referred; /* the tracker has asked the store for its binaries */
	char *name;
	u64 dated_code, dated_at; /* see process_dated_code(), and the mapping that told of it */
	struct space space;
	struct map threads;
};

#define RECENT_PROCESS_BITS 8

struct tracker {
	struct space_pool pool;
	struct map processes, cgroups;
	/* Those that have had samples of late. Each CPU has another, so they come in turn. */
	struct process *recent[1 << RECENT_PROCESS_BITS];
	TAILQ_HEAD(, thread) exited; /* oldest first */
	size_t exited_count;
	u64 incarnations;
};
