#include "ftrace/tasks.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/proc.h"

void tasks_free(struct tasks *tasks)
{
	map_free(&tasks->by_tid);
	arena_free(&tasks->arena);
}

void task_rename(struct task *task, const char *comm)
{
	size_t length = strnlen(comm, COMM_SIZE - 1);

	memcpy(task->comm, comm, length);
	task->comm[length] = '\0';
}

u32 task_read_proc(struct task *task, u32 tid)
{
	char text[512];

	if (proc_read(tid, "comm", text, sizeof(text)))
		task_rename(task, text);
	return proc_read(tid, "status", text, sizeof(text)) ? proc_last_number(text, "Tgid", 0) : 0;
}

static struct task *find_or_add(struct tasks *tasks, u32 tid, bool *added)
{
	struct map_entry *entry = map_insert(&tasks->by_tid, tid);

	*added = entry && !entry->pointer;
	if (*added)
		entry->pointer =
			arena_copy(&tasks->arena, &(struct task){ 0 }, sizeof(struct task));
	return entry ? entry->pointer : NULL;
}

struct task *tasks_get(struct tasks *tasks, u32 tid)
{
	bool added;
	struct task *task = find_or_add(tasks, tid, &added);

	if (task && added && !tid)
		task_rename(task, "swapper");
	else if (task && added && tasks->proc_agrees)
		task->pid = task_read_proc(task, tid);
	return task;
}

bool tasks_has_left(const struct tasks *tasks, u32 pid, u64 time)
{
	const struct task *main = map_get(&tasks->by_tid, pid);

	return main && main->left_at && time >= main->left_at;
}

int tasks_show(struct tasks *tasks, u64 time, struct trace_task *shown)
{
	const struct task *task = tasks_get(tasks, shown->tid);
	const struct task *main = task ? tasks_get(tasks, task->pid) : NULL;

	if (!main)
		return -ENOMEM;
	shown->pid = task->pid;
	shown->comm = task->comm;
	shown->process = task->pid ? main->comm : "";
	shown->traced =
		tasks->all_traced || (task->traced && !tasks_has_left(tasks, task->pid, time));
	return 0;
}

struct task *tasks_fork(struct tasks *tasks, const struct trace_event *event)
{
	u32 tid = (u32)trace_event_field(event, "pid")->number;
	bool is_thread = trace_event_field(event, "clone_flags")->number & CLONE_THREAD, added;
	const struct task *parent = tasks_get(tasks, event->task.tid);
	const struct task *main = parent ? tasks_get(tasks, parent->pid) : NULL;
	struct task *child = main ? find_or_add(tasks, tid, &added) : NULL;

	if (!child)
		return NULL;
	/* If we see a fork, the parent is traced, and so the kernel traces the child too. */
	*child = (struct task){
		.pid = is_thread ? parent->pid : tid,
		.traced = true,
		.left_at = is_thread ? 0 : main->left_at,
	};
	task_rename(child, trace_event_field(event, "comm")->text);
	return child;
}
