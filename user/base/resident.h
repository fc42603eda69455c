/* The resident memory of a process that runs for long. */
#pragma once

#include "base/util.h"

/* In bytes, or 0 if it is unknown. Takes PROC_SELF too. */
u64 resident_size(u32 pid);

/*
 * Gives back what only start-up has needed: freed memory, and the pages of libraries that were read
 * to link and initialize them. Whatever is used again is mapped again, from the page cache.
 */
void resident_shed_start_up(void);
