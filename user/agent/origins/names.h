/* What a container and its pod are called. */
#pragma once

#include "agent/origins/cgroup_path.h"

/* A name that is not known is empty. */
struct container_names {
	char namespace[ORIGIN_TEXT], pod[ORIGIN_TEXT], container[ORIGIN_TEXT];
	/* A stack of Docker Swarm counts as a project. */
	char compose_project[ORIGIN_TEXT], compose_service[ORIGIN_TEXT];
};
