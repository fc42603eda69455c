/* Recognises a binary that has V8 in it, and finds out how that lays out its memory. */
#pragma once

#include "bpf/runtimes/node/types.h"
#include "runtimes/runtime.h"

/* Gives 0, -ENOENT if it has no V8, -ENOTSUP if that cannot be read, or -ENOMEM. */
int node_find_layout(Elf *elf, int fd, struct node_layout *layout,
		     char version[RUNTIME_VERSION_SIZE]);
