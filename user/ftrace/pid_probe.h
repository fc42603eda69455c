/* Inside a PID namespace, finds the tids by which the kernel, and so ftrace, knows our tasks. */
#pragma once

#include "ftrace/tracefs.h"

struct pid_probe;

/*
 * Sets `*probe` to NULL in the initial namespace, where no probe is needed. `top` must outlive it.
 */
int pid_probe_new(struct ktally_ftrace *top, const struct ktally_log *log, struct pid_probe **probe,
		  struct ktally_error *err);
/* Accepts NULL. */
void pid_probe_free(struct pid_probe *probe);

/*
 * Sets `*kernel_tid` to 0 if the task is gone, or to `tid` if `probe` is NULL. Call it from the
 * thread that made the probe.
 */
int pid_probe_ask(struct pid_probe *probe, u32 tid, u32 *kernel_tid, struct ktally_error *err);
