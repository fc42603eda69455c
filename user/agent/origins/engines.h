/*
 * The names of Docker's and Podman's containers, from the files that those keep. Their sockets
 * would tell the same, but whoever can use one can also start a privileged container.
 */
#pragma once

#include "agent/origins/names.h"
#include "agent/settings.h"

/* Returns whether either of them knows the container. */
bool engines_find(const struct label_config *config, const struct cgroup_place *place,
		  struct container_names *names);

struct engine_search {
	const char *id;
	struct container_names *names;
	size_t bytes_left; /* that may yet be read */
};

/* These read a container's config.v2.json, and a containers.json. A user may have written them. */
bool docker_read(int fd, struct engine_search *search);
bool podman_read(int fd, struct engine_search *search);
