/* Any runtime that lists its generated code in /tmp/perf-PID.map, as node and Java can. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind perf_map_runtime;
