/* Finding the paths of the cgroups that samples name by id. */
#pragma once

#include "bpf/shared.h"
#include "capture/queue.h"

struct cgroup_names;

/*
 * Chooses the cgroup v1 controller by which this machine's workloads can be told apart, or V1_NONE.
 * `own` is the text of /proc/self/cgroup. Fails if no cgroup will say anything about a workload.
 */
int cgroups_choose_v1(const char *own, enum v1_controller *controller, struct ktally_error *err);

/*
 * Each path that is found goes to `queue` as an EVENT_CGROUP. With a v1 controller, ids are pairs:
 * see cgroup_pair().
 */
struct cgroup_names *cgroup_names_new(struct queue *queue, enum v1_controller controller);
void cgroup_names_free(struct cgroup_names *names);

/* The path of `id`, which the thread was in lately, or NULL. The caller frees it. */
char *cgroup_names_find(const struct cgroup_names *names, u64 id, u32 pid, u32 tid);
/* `path` is the one that was found for `id`. Where that is not in our mount, this may err. */
bool cgroup_names_is_removed(const struct cgroup_names *names, u64 id, const char *path);

/* Finds the path of `id` if it is new. The thread was in that cgroup at `time`. */
int cgroup_names_note(struct cgroup_names *names, u64 id, u32 pid, u32 tid, u64 time,
		      struct ktally_error *err);

/* Forgets the cgroups that have had no sample for two sweeps, and tells the queue's reader so. */
int cgroup_names_sweep(struct cgroup_names *names, u64 time, struct ktally_error *err);
