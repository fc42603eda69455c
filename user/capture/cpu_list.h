/* A set of CPUs, written as the kernel and taskset write it: 0,2-5. */
#pragma once

#include "base/error.h"

#define CPU_LIST_SIZE 8192 /* the most that a kernel can be built for */

struct cpu_list {
	u64 words[CPU_LIST_SIZE / 64];
};

/* Adds to the list. Refuses CPUs that this machine cannot have. A failure is a usage error. */
int cpu_list_parse(const char *text, struct cpu_list *list, struct ktally_error *err);

/* NULL stands for all CPUs. */
static inline bool cpu_list_has(const struct cpu_list *list, u32 cpu)
{
	return !list || (cpu < CPU_LIST_SIZE && list->words[cpu / 64] >> cpu % 64 & 1);
}
