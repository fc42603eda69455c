/* PHP, whose frames BPF walks. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind php_runtime;
