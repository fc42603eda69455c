/* Where each version of CPython keeps the fields that the walker reads, on 64-bit CPUs. */
#pragma once

#include "bpf/runtimes/python/types.h"
#include "runtimes/python/version.h"

/* Fills in the offsets. False if the version is not known, or the binary contradicts them. */
bool python_find_layout(const struct symbol_finder *finder, const struct python_version *version,
			struct python_layout *layout);
