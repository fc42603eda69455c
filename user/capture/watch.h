/* Checks that a target exists, and notices when it no longer does. */
#pragma once

#include "capture/target.h"

struct watch;

int watch_new(const struct target *target, struct watch **watch, struct ktally_error *err);
void watch_free(struct watch *watch);

/* Readable when the target may have ended, until watch_target_gone() is called. */
int watch_fd(const struct watch *watch);
/* The target cgroup's folder, or -1. */
int watch_cgroup_fd(const struct watch *watch);

/* Whether all target processes or threads have ended, or the target cgroup has been removed. */
bool watch_target_gone(struct watch *watch);
