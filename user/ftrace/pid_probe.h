/* Inside a PID namespace: the numbers by which the kernel, and so ftrace, knows our tasks. */
#pragma once

#include "ftrace/tracefs.h"

struct pid_probe;

/* Gives NULL in the first namespace, where the numbers are the same. `top` must outlive it. */
int pid_probe_new(struct ktally_ftrace *top, const struct ktally_log *log, struct pid_probe **probe,
		  struct ktally_error *err);
/* Accepts NULL. */
void pid_probe_free(struct pid_probe *probe);

/* Gives 0 for a task that is gone. Accepts NULL. Call it from the thread that made the probe. */
int pid_probe_ask(struct pid_probe *probe, u32 tid, u32 *kernel_tid, struct ktally_error *err);
