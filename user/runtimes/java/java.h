/* HotSpot, the JVM of OpenJDK. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind java_runtime;
