/* The capabilities of the calling thread. Threads that it starts later inherit them. */
#pragma once

#include <linux/capability.h>

#include "base/error.h"

#define CAPABILITY(name) (UINT64_C(1) << (name))

/* Those in effect. */
u64 capabilities_held(void);

/* Gives up all others for good: not even running a program brings them back. */
int capabilities_keep(u64 kept, struct ktally_error *err);
