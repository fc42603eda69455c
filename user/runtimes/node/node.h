/*
 * Node.js. BPF walks V8's frames and sends references to their functions, whose names and lines are
 * then read from the process.
 */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind node_runtime;
