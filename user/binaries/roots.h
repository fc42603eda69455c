/*
 * The root folders of the containers seen last, so that their files can be found for a while after
 * their processes have gone. Starts as all zeroes.
 */
#pragma once

#include "base/util.h"

#define MAX_ROOTS 32

struct root {
	u64 id;
	int fd;
};

struct roots {
	struct root recent[MAX_ROOTS]; /* the latest first */
	size_t count;
};

/* Tells one root folder from another. 0 if the process has gone; pid 0 is this process. */
u64 root_id_of(u32 pid);

/* These lend a descriptor until the next call, or give a negative code. */
int roots_of_process(struct roots *roots, u32 pid, u64 *id);
int roots_find(const struct roots *roots, u64 id);

void roots_close(struct roots *roots);
