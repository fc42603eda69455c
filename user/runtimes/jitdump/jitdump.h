/*
 * Any compiler that describes its code in a file jit-PID.dump, as .NET, Julia and Wasmtime can. It
 * maps that file as if it held code, so that a profiler hears where the file is.
 */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind jitdump_runtime;
