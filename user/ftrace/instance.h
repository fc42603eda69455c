/* An ftrace instance for this run alone. It stops tracing however the run ends, even by kill -9. */
#pragma once

#include "ftrace/tracefs.h"

/* Starts as all zeroes. */
struct instance {
	struct ktally_ftrace *top, *ftrace;
	char name[32];
	int lease; /* the open free_buffer file; valid while `ftrace` is set */
};

/* Removes the instances of runs that were killed. */
void instance_sweep(struct ktally_ftrace *top, const struct ktally_log *log);

/* Tracing is off in the new instance. `top` must outlive it. */
int instance_create(struct ktally_ftrace *top, struct instance *instance, struct ktally_error *err);
/* Close the instance's pipes first. It is safe to call this on one that was never created. */
void instance_remove(struct instance *instance, const struct ktally_log *log);

/* Sets an option of the instance. An option that this kernel lacks is ignored. */
int instance_set_option(struct instance *instance, const char *option, bool on,
			struct ktally_error *err);
