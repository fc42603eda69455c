/* The configured target, which may come and go. A pid means the process that first had it. */
#pragma once

#include "agent/config.h"
#include "capture/target.h"

/* Starts as all zeroes. */
struct aim {
	struct pid_list pids;
	int descriptors[CONFIG_MAX_PIDS]; /* -1 for a process that was not there */
};

/* Pids that it has already keep their meaning. */
void aim_configure(struct aim *aim, const struct pid_list *pids);
void aim_free(struct aim *aim);

/* What there is of the target now, or an error. `target` points into `config` and `alive`. */
int aim_resolve(const struct aim *aim, const struct sampling_config *config, struct pid_list *alive,
		struct target *target, struct ktally_error *err);
