/* Finding the paths of the cgroups that samples name by id. */
#pragma once

#include "capture/queue.h"

struct cgroup_names;

/* Names go to `queue`, as events. */
struct cgroup_names *cgroup_names_new(struct queue *queue);
void cgroup_names_free(struct cgroup_names *names);

/* Names `id` if it is new. The thread was in that cgroup at `time`, which may be a while ago. */
int cgroup_names_note(struct cgroup_names *names, u64 id, u32 pid, u32 tid, u64 time,
		      struct ktally_error *err);

/* Takes back the names that have not been noted since the sweep before last. */
int cgroup_names_sweep(struct cgroup_names *names, u64 time, struct ktally_error *err);
