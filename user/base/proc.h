/* The small text files of a process or a thread in /proc. */
#pragma once

#include "base/util.h"

/* The caller, also in another PID namespace's /proc. 0 and -1 are the idle task and the kernel. */
#define PROC_SELF (UINT32_MAX - 1)

/* These open /proc/ID/NAME and /proc/PID/task/TID/NAME for reading, as open() does. */
int proc_open(u32 id, const char *name);
int proc_open_thread(u32 pid, u32 tid, const char *name);

/* Reads as much of /proc/ID/NAME as fits, without its last newline. False if there is nothing. */
bool proc_read(u32 id, const char *name, char *text, size_t size);
/* The same for any small file of /proc or /sys. */
bool proc_read_path(const char *path, char *text, size_t size);

struct proc_stat {
	bool has_ended; /* it is exiting, or waits for its parent */
	u32 parent;
	u64 cpu_ns;	   /* of all the process's threads, in steps of a clock tick */
	u64 reaped_cpu_ns; /* of the children that it has waited for */
};

/* Reads /proc/ID/stat. False if the process or thread is gone. */
bool proc_read_stat(u32 id, struct proc_stat *stat);

/* The last number on the line with this key, in the text of /proc/ID/status. */
u32 proc_last_number(const char *status, const char *key, u32 otherwise);

/* By how many nanoseconds its time namespace sets CLOCK_MONOTONIC ahead of the kernel's. */
s64 proc_clock_offset(u32 id);
