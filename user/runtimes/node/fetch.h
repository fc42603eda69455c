/* Reads the function that BPF has sent a reference to. */
#pragma once

#include "runtimes/node/sources.h"

/* `state` is the process's struct node_sources. Gives 0, -ESTALE, -EBADMSG or -ENOMEM. */
int node_fetch_code(const struct runtime_process *process, void *state, const void *bytes,
		    size_t size, runtime_code *code);
