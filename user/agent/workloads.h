/* Gives each workload its labels, and by those says whether it is sampled. Serves one thread. */
#pragma once

#include "agent/label_list.h"
#include "agent/origins/pod_watch.h"
#include "capture/options.h"

struct workloads;

/* Starts as the settings say, but with no API server. Fails if a rule is bad. */
int workloads_new(const struct label_config *config, struct workloads **workloads,
		  struct ktally_error *err);
void workloads_free(struct workloads *workloads);

/* Takes over all that `other` has, and frees it. So pointers to `workloads` stay valid. */
void workloads_replace(struct workloads *workloads, struct workloads *other);

/* Tells it where pods come from, and how that source is doing. Call it before any verdict. */
void workloads_follow(struct workloads *workloads, struct pods *pods, enum watch_state state);
/* Whether any verdict may have changed since the last call. */
bool workloads_take_changes(struct workloads *workloads);

/* NULL if everything is sampled. */
const struct judge *workloads_judge(const struct workloads *workloads);

/* Looks up the names of a cgroup now, while its container is likely to exist. */
void workloads_note(struct workloads *workloads, const char *cgroup);

/* Fills an empty list. It is valid for as long as the three other arguments are. */
void workloads_label(struct workloads *workloads, const char *cgroup, const char *command,
		     struct label_list *list);

/* Forgets what has long been gone. Call it when all samples so far have their labels. */
void workloads_tidy(struct workloads *workloads);
