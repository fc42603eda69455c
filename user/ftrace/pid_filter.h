/*
 * Keeps an instance's pid filter in step with a target. The kernel itself adds the children of
 * traced tasks. Processes that enter or leave a cgroup, a name or a user are found by scans.
 */
#pragma once

#include "base/vec.h"
#include "capture/target.h"
#include "ftrace/pid_probe.h"
#include "ftrace/tasks.h"

/* The owner sets the first four members, which must outlive the filter, and zeroes the rest. */
struct pid_filter {
	const struct target *target;
	struct ktally_ftrace *ftrace;
	struct pid_probe *probe;
	struct tasks *tasks;
	bool in_place; /* until the filter is written, the kernel would record every task */
	/*
	 * Keyed by our pid. The upper 32 bits of a value are the last scan that saw the process,
	 * and the lower 32 are the kernel's pid for it.
	 */
	struct map members;
	u32 scans, listings;
	/* The kernel's tids of the tasks that are still to be written to the filter. */
	VEC(u32) fresh;
};

static inline bool pid_filter_needs_scans(const struct pid_filter *filter)
{
	return filter->target->kind == TARGET_CGROUP || target_is_by_trait(filter->target);
}

void pid_filter_free(struct pid_filter *filter);

/* Adds the processes that are new in the target, and marks those that are gone as left at `now`. */
int pid_filter_scan(struct pid_filter *filter, u64 now, struct ktally_error *err);
/* Registers the child of a traced process, since it may leave the target before a scan sees it. */
int pid_filter_note_fork(struct pid_filter *filter, u32 kernel_pid, struct ktally_error *err);
/* Reads the filter back from the kernel. This is needed when fork events may have been lost. */
int pid_filter_resync(struct pid_filter *filter, struct ktally_error *err);
