/* What the running kernel and this process's privileges allow. */
#pragma once

#include "base/error.h"

bool process_has_capability(int capability);

/* Each gives 0, or an error that names what is missing and the cure. */
int features_check_privileges(struct ktally_error *err);
int features_check_btf(struct ktally_error *err);
int features_check_procfs(struct ktally_error *err);
int features_check_clock(struct ktally_error *err);
/* Whether BPF can safely read user memory, as walking a stack by its unwind tables does. */
int features_check_unwinding(struct ktally_error *err);

/* Takes the release and version as uname gives them. */
bool kernel_reads_user_memory_safely(const char *release, const char *version);

/* The number in a file under /proc/sys, or `fallback`. */
s64 sysctl_number(const char *name, s64 fallback);

/* Says why a step, such as "load", has failed for the BPF programs. Gives `code`. */
int features_explain_failure(struct ktally_error *err, int code, const char *step);
