/* What the running kernel and this process's privileges allow. */
#pragma once

#include "base/error.h"

bool process_has_capability(int capability);

/* Each gives 0, or an error that names what is missing and the cure. */
int features_check_privileges(struct ktally_error *err);
int features_check_btf(struct ktally_error *err);
int features_check_procfs(struct ktally_error *err);
int features_check_clock(struct ktally_error *err);
/* Whether BPF can walk stacks by unwind tables. Needs the privileges. */
int features_check_unwinding(struct ktally_error *err);

/* Takes the release and version as uname gives them. */
bool kernel_reads_user_memory_safely(const char *release, const char *version);

/* The number in a file under /proc/sys, or `fallback`. */
s64 sysctl_number(const char *name, s64 fallback);
