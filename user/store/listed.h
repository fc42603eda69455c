/* Binaries that are nothing but symbols which an event or a recording has given us. */
#pragma once

#include "store/registry.h"

/* Whether an event has announced this generated kernel code. */
bool listed_has_ksymbol(struct binary_store *store, const char *name, u64 start, u64 size);
