/* arm64, as the seam for CPUs sees it. */
#pragma once

#include "unwind/cpu.h"

extern const struct unwind_cpu arm64_cpu;
