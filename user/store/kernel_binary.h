/* The kernel's image and modules as binaries, be they the running ones or a recording's. */
#pragma once

#include "store/registry.h"

/* Does for a mapping of the kernel what binary_store_refer() does for any. */
u64 kernel_refer(struct binary_store *store, const struct mmap_event *mmap);
