/* The names of pods and containers, from the names of the files in the kubelet's log folders. */
#pragma once

#include "agent/origins/names.h"
#include "base/arena.h"
#include "base/vec.h"

struct log_folder {
	VEC(char *) entries;
	struct arena arena;
	s64 change_time; /* the folder's, when it was read; 0 if it must be read again */
};

/* Starts as all zeroes. A folder is read when it is first needed, and again if it has changed. */
struct kubelet {
	struct log_folder containers, pods;
};

void kubelet_free(struct kubelet *kubelet);

/* Sets the names that the folders in `logs` tell, and leaves the others. */
void kubelet_find(struct kubelet *kubelet, const char *logs, const struct cgroup_place *place,
		  struct container_names *names);
