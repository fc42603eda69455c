/*
 * CPython. BPF walks its frames with the offsets that are found here for each interpreter's binary,
 * and sends the code objects that are decoded here.
 */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind python_runtime;
