/* What a cgroup's path says about the workload in it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define ORIGIN_TEXT 256

/* What is unknown is empty. */
struct origin {
	char unit[ORIGIN_TEXT];
	char container_id[65];
	char pod_uid[37];
	char namespace[ORIGIN_TEXT], pod[ORIGIN_TEXT], container[ORIGIN_TEXT];
};

/* The names in the kubelet's log folders, read when first needed. Set `logs`; the rest is zero. */
struct kubelet {
	const char *logs;
	bool listed;
	VEC(char *) containers, pods;
	struct arena arena;
};

void kubelet_free(struct kubelet *kubelet);

void origin_find(const char *cgroup, struct kubelet *kubelet, struct origin *origin);
