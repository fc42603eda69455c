/* What is known about each task in a trace, looked up by the kernel's tid. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "profile/trace_event.h"

#define COMM_SIZE 16

struct task {
	u32 pid; /* 0 if unknown */
	char comm[COMM_SIZE];
	bool traced;
	u32 listing; /* which reading of the kernel's filter last listed this task */
	u64 left_at; /* on a main thread: when its process left the target, or 0 */
};

/* The owner sets the flags and zeroes the rest. */
struct tasks {
	bool all_traced;
	bool proc_agrees; /* /proc uses the same tids as the kernel */
	struct map by_tid;
	struct arena arena;
};

void tasks_free(struct tasks *tasks);

/* Finds or adds a task. The pointer stays valid. Returns NULL if out of memory. */
struct task *tasks_get(struct tasks *tasks, u32 tid);

/* Reads the task's name from /proc/`tid`. Returns its pid as /proc has it, or 0. */
u32 task_read_proc(struct task *task, u32 tid);
void task_rename(struct task *task, const char *comm);

/*
 * Fills in the rest of `shown` from its tid. The strings are valid until the task is renamed.
 * Returns 0 or -ENOMEM.
 */
int tasks_show(struct tasks *tasks, u64 time, struct trace_task *shown);
/* Whether the process had left the target by `time`. The kernel goes on tracing it regardless. */
bool tasks_has_left(const struct tasks *tasks, u32 pid, u64 time);

/* Applies task:task_newtask. Gives the new task, or NULL if out of memory. */
struct task *tasks_fork(struct tasks *tasks, const struct trace_event *event);
