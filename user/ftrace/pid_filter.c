#include "ftrace/pid_filter.h"

#include <stdio.h>
#include <string.h>

#include "base/proc.h"

/* Passes are limited, because a process may make threads faster than they can be listed. */
#define MAX_PASSES 8

struct scan {
	struct pid_filter *filter;
	u32 kernel_pid;
	VEC(u32) joined;
	struct ktally_error *err;
};

void pid_filter_free(struct pid_filter *filter)
{
	map_free(&filter->members);
	vec_free(&filter->fresh);
}

int pid_filter_resync(struct pid_filter *filter, struct ktally_error *err)
{
	char *text = NULL, *end;
	int status =
		filter->in_place ? ftrace_read(filter->ftrace, "set_event_pid", &text, err) : 0;

	filter->listings++;
	for (const char *at = text; !status && at; at = end) {
		u32 tid = (u32)strtoul(at, &end, 10);
		struct task *task;

		if (end == at)
			break;
		task = tasks_get(filter->tasks, tid);
		if (!task) {
			status = error_no_memory(err);
			break;
		}
		task->traced = true;
		task->listing = filter->listings;
	}
	free(text);
	return status;
}

static int add_thread(void *context, u32 tid)
{
	struct scan *scan = context;
	struct pid_filter *filter = scan->filter;
	struct task *task;
	u32 kernel_tid;
	int status;

	if (filter->target->kind == TARGET_THREADS && !target_names_thread(filter->target, tid))
		return 0;
	status = pid_probe_ask(filter->probe, tid, &kernel_tid, scan->err);
	if (status || !kernel_tid)
		return status;
	task = tasks_get(filter->tasks, kernel_tid);
	if (!task)
		return error_no_memory(scan->err);
	task->pid = scan->kernel_pid;
	task->left_at = 0;
	if (task->listing == filter->listings)
		return 0;
	task_read_proc(task, tid);
	task->traced = true;
	task->listing = filter->listings;
	if (filter->tasks->all_traced)
		return 0;
	return vec_push(&filter->fresh, kernel_tid) ? error_no_memory(scan->err) : 0;
}

/* Adds all new tasks in one write, because each write waits for an RCU grace period. */
static int write_fresh(struct pid_filter *filter, struct ktally_error *err)
{
	char *text = reallocarray(NULL, filter->fresh.count, sizeof("4294967295 ")), *end = text;
	int status;

	if (!text)
		return error_no_memory(err);
	vec_for_each(tid, &filter->fresh)
		end += sprintf(end, "%u ", *tid);
	status = ftrace_append(filter->ftrace, "set_event_pid", text, err);
	free(text);
	filter->in_place |= !status;
	filter->fresh.count = 0;
	return status;
}

/*
 * Adds the threads of the processes that have joined the target. A thread may be made before its
 * parent is in the filter, so this repeats until a pass finds no new one.
 */
static int add_joined(struct scan *scan)
{
	struct pid_filter *filter = scan->filter;
	/* Most new processes in a cgroup were forked there, and the kernel has added those. */
	int status = pid_filter_resync(filter, scan->err);

	for (int pass = 0; !status && pass < MAX_PASSES; pass++) {
		vec_for_each(pid, &scan->joined) {
			scan->kernel_pid = (u32)map_find(&filter->members, *pid)->value;
			status = status ?: process_for_each_thread(*pid, add_thread, scan);
		}
		if (status || !filter->fresh.count)
			break;
		status = write_fresh(filter, scan->err);
	}
	return status;
}

static int note_member(struct pid_filter *filter, u32 pid, u32 kernel_pid, struct ktally_error *err)
{
	struct map_entry *entry = map_insert(&filter->members, pid);

	if (!entry)
		return error_no_memory(err);
	entry->value = (u64)filter->scans << 32 | kernel_pid;
	return 0;
}

static int visit_process(void *context, u32 pid)
{
	struct scan *scan = context;
	const struct map_entry *member = map_find(&scan->filter->members, pid);
	u32 kernel_pid = member ? (u32)member->value : 0;
	int status = 0;

	if (!member)
		status = pid_probe_ask(scan->filter->probe, pid, &kernel_pid, scan->err);
	if (status || !kernel_pid)
		return status;
	if (!member && vec_push(&scan->joined, pid))
		return error_no_memory(scan->err);
	return note_member(scan->filter, pid, kernel_pid, scan->err);
}

/*
 * Tells a process that has left the target from one that is exiting. The latter also leaves
 * its cgroup, but its last events are still wanted.
 */
static bool lives_on(u32 pid)
{
	struct proc_stat stat;

	return proc_read_stat(pid, &stat) && !stat.has_ended;
}

/*
 * Notes the processes that have left the target, so that their events can be dropped. They stay in
 * the kernel's filter: removing one means clearing the filter, and every task would be traced until
 * it was written again.
 */
static int drop_absent(struct pid_filter *filter, u64 now, struct ktally_error *err)
{
	VEC(u32) absent = { 0 };
	int status = 0;

	map_for_each(member, &filter->members) {
		struct task *task = map_get(&filter->tasks->by_tid, (u32)member->value);

		if (member->value >> 32 == filter->scans)
			continue;
		if (task && !task->left_at && lives_on((u32)member->key))
			task->left_at = now;
		if (vec_push(&absent, (u32)member->key))
			status = error_no_memory(err);
	}
	vec_for_each(pid, &absent)
		map_remove(&filter->members, *pid);
	vec_free(&absent);
	return status;
}

int pid_filter_scan(struct pid_filter *filter, u64 now, struct ktally_error *err)
{
	struct scan scan = { .filter = filter, .err = err };
	int status;

	filter->scans++;
	status = target_for_each_process(filter->target, visit_process, &scan, err);
	if (!status && scan.joined.count)
		status = add_joined(&scan);
	vec_free(&scan.joined);
	return status ?: drop_absent(filter, now, err);
}

int pid_filter_note_fork(struct pid_filter *filter, u32 kernel_pid, struct ktally_error *err)
{
	if (!pid_filter_needs_scans(filter) || filter->probe ||
	    tasks_has_left(filter->tasks, kernel_pid, UINT64_MAX))
		return 0;
	return note_member(filter, kernel_pid, kernel_pid, err);
}
