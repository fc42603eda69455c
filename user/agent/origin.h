/* Works out the systemd unit, container, pod and workload that a cgroup belongs to. */
#pragma once

#include "agent/origins/kubelet.h"
#include "agent/origins/pods.h"
#include "agent/settings.h"
#include "base/map.h"

struct origin {
	struct cgroup_place place;
	struct container_names names;
	bool in_pod;  /* by its path, whether or not anything is known of the pod */
	bool has_pod; /* the API server has described it */
	struct pod_facts pod;
};

/*
 * Remembers names, since a container's files may be gone before its samples are labelled. The owner
 * sets the first two members and zeroes the rest.
 */
struct origins {
	const struct label_config *config;
	struct pods *pods; /* NULL without an API server */

	struct kubelet kubelet;
	struct map known;
};

void origins_free(struct origins *origins);

void origins_find(struct origins *origins, const char *cgroup, struct origin *origin);

/* Forgets the containers that were last asked for, and the pods that were deleted, before `time`.
 */
void origins_expire(struct origins *origins, u64 time);
