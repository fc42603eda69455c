/* The labels that say where a sample comes from. */
#pragma once

#include "agent/label_names.h"
#include "agent/workloads.h"
#include "profile/profile.h"

/*
 * Copies a profile whose samples have comm and cgroup labels. Replaces those two with all the
 * labels of their workload, such as service and pod. Renames the sample types so that
 * Pyroscope accepts them.
 */
int labels_apply(struct workloads *workloads, const struct profile *source,
		 struct profile **labelled, struct ktally_error *err);
