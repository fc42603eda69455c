/*
 * Finds the configured target, which may come and go. A configured pid stays tied to the process
 * that first had it, so a later process with the same number is not profiled.
 */
#pragma once

#include "agent/workloads.h"
#include "capture/target.h"

/* The owner sets the first two members and zeroes the rest. */
struct aim {
	struct workloads *workloads; /* says which parts of the target are sampled */
	enum v1_controller v1_controller;
	struct pid_list pids;
	int descriptors[CONFIG_MAX_PIDS]; /* -1 for a process that was not there */
};

/* Sets the pids. One that was already in the list stays tied to its original process. */
void aim_configure(struct aim *aim, const struct pid_list *pids);
void aim_free(struct aim *aim);

/*
 * Fills in `target` with the part of the configured target that exists now, and fails if there is
 * none. `target` points into `config` and `alive`.
 */
int aim_resolve(const struct aim *aim, const struct sampling_config *config, struct pid_list *alive,
		struct target *target, struct ktally_error *err);
