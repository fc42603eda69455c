/* x86-64's side of the seam for CPUs. */
#pragma once

#include "unwind/cpu.h"

extern const struct unwind_cpu x86_64_cpu;
