/* The CPUs whose stacks ktally can walk. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/image.h"

/* The one that ktally was built for. */
const struct unwind_cpu *unwind_cpu_native(void);

/* These give NULL for a CPU that is not supported, and for a 32-bit binary. */
const struct unwind_cpu *unwind_cpu_of_elf(Elf *elf);
const struct unwind_cpu *unwind_cpu_of_image(const struct image *image);
const struct unwind_cpu *unwind_cpu_by_name(const char *name);
