/* Go programs carry a table of their functions, stripped or not. It gives names and unwind rules.
 */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind go_runtime;
