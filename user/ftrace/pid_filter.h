/*
 * Keeps an instance's pid filter on a target. The kernel adds the tasks that traced ones make;
 * processes that are moved into or out of a cgroup are found by looking.
 */
#pragma once

#include "base/vec.h"
#include "capture/target.h"
#include "ftrace/pid_probe.h"
#include "ftrace/tasks.h"

/* Starts as all zeroes but for the first four, which must outlive it. */
struct pid_filter {
	const struct target *target;
	struct ktally_ftrace *ftrace;
	struct pid_probe *probe;
	struct tasks *tasks;
	bool in_place;	    /* until it is, the kernel would record every task */
	struct map members; /* by our pid: the last scan that saw it, above the kernel's pid */
	u32 scans, listings;
	VEC(u32) fresh; /* the kernel's numbers for tasks that have yet to be written */
};

void pid_filter_free(struct pid_filter *filter);

/* Adds the processes that are new in the target, and notes that others left it at `now`. */
int pid_filter_scan(struct pid_filter *filter, u64 now, struct ktally_error *err);
/* Tells of a process that a traced one made, which may leave before any scan sees it. */
int pid_filter_note_fork(struct pid_filter *filter, u32 kernel_pid, struct ktally_error *err);
/* After forks were lost: asks the kernel whom it traces. */
int pid_filter_resync(struct pid_filter *filter, struct ktally_error *err);
