/* Taking from a process all that the binary server does not need. docs/security.md lists it. */
#pragma once

#include "base/error.h"

/* Which of the guards that a machine may forbid are in place. The others are always there. */
enum guard {
	GUARD_NAMESPACES = 1 << 0, /* of its own for users, the network and IPC */
	GUARD_EMPTY_ROOT = 1 << 1,
};

/*
 * Confines this process for good. It must have one thread. From then on it can use the descriptors
 * that it has or receives, and map `memory_limit` more bytes. A call that takes a path fails with
 * EPERM, and any other that is not allowed ends it with SIGSYS. Gives the guards, or a negative
 * code.
 *
 * glibc's fstat() makes one of the calls that take a path, so link with cli/plain_fstat.c.
 */
int confine_process(u64 memory_limit, struct ktally_error *err);
