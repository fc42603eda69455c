/* What is known of each task in a trace, by the kernel's number for it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "profile/trace_event.h"

#define COMM_SIZE 16

struct task {
	u32 pid; /* 0 if unknown */
	char comm[COMM_SIZE];
	bool traced;
	u32 listing; /* the last reading of the kernel's filter that had it */
	u64 left_at; /* of a main thread: when its process left the target; 0 if it has not */
};

/* Starts as all zeroes but for the flags. */
struct tasks {
	bool all_traced;
	bool proc_agrees; /* /proc numbers tasks as the kernel does */
	struct map by_tid;
	struct arena arena;
};

void tasks_free(struct tasks *tasks);

/* Finds or adds a task, which stays where it is. NULL if out of memory. */
struct task *tasks_get(struct tasks *tasks, u32 tid);

/* Takes a task's name from /proc, where it has the number `tid`. Returns its pid there, or 0. */
u32 task_read_proc(struct task *task, u32 tid);
void task_rename(struct task *task, const char *comm);

/* Completes `shown` from its tid. Its strings hold until the task is renamed. 0 or -ENOMEM. */
int tasks_show(struct tasks *tasks, u64 time, struct trace_task *shown);
/* Whether the kernel still traces a task that is no longer part of the target. */
bool tasks_has_left(const struct tasks *tasks, u32 pid, u64 time);

/* Applies task:task_newtask. Gives the new task, or NULL if out of memory. */
struct task *tasks_fork(struct tasks *tasks, const struct trace_event *event);
