/*
 * What the running kernel offers, found by trying each thing. Its version would mislead: RHEL 9
 * calls itself 5.14, and has most of Linux 6. The probes need the privileges for sampling.
 */
#pragma once

#include "base/error.h"

enum kernel_feature {
	KERNEL_LOOPS,
	KERNEL_DYNPTRS,
	KERNEL_COOKIES,
	KERNEL_TASK_REGS,
	KERNEL_GROWING_MAPS,
	KERNEL_MAPLE_TREE,
	KERNEL_LOST_COUNTS,
	KERNEL_FEATURE_COUNT,
};

struct kernel_features {
	bool has[KERNEL_FEATURE_COUNT];
};

struct kernel_feature_info {
	const char *name;
	const char *since;   /* the version of Linux that brought it */
	const char *instead; /* what ktally does without it */
};

const struct kernel_feature_info *kernel_feature_info(enum kernel_feature feature);

/* Leaves out those that KTALLY_WITHOUT lists. Fails only if that has an unknown name. */
int probe_features(struct kernel_features *features, struct ktally_error *err);
/* Whether the full BPF programs cannot load, so that their baseline build has to. */
bool features_call_for_baseline(const struct kernel_features *features);

/* These only serve to explain a failure, and are not asked otherwise. */
bool probe_lockdown(void);
bool probe_too_old(void);
/* Whether BPF's memory counts against a limit on locked memory, as it did before Linux 5.11. */
bool probe_memlock_limit(void);
