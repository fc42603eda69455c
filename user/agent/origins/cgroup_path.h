/* What the path of a cgroup says about its workload. */
#pragma once

#include "base/util.h"

#define ORIGIN_TEXT 256
#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36

/* A text that is not known is empty. */
struct cgroup_place {
	char unit[ORIGIN_TEXT];
	char container_id[CONTAINER_ID_LENGTH + 1];
	char pod_uid[POD_UID_LENGTH + 1];
	bool conmon; /* the monitor that CRI-O and Podman run beside each container */
	u32 user;    /* the owner of the user-UID.slice that it is in, or 0 */
};

/*
 * Reads the path down to its first container, and returns the rest. A container chooses the names
 * of the cgroups below it, so those cannot be trusted.
 */
const char *cgroup_path_parse(const char *path, struct cgroup_place *place);
