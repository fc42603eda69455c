/* Bounds the CPU time spent on DWARF. Entries can share lists, so a small file can take long. */
#pragma once

#include <errno.h>

#include "base/clock.h"
#include "binaries/file.h"

#define WORK_BASE_NS (2 * NS_PER_SEC)
#define WORK_NS_PER_BYTE 100
#define WORK_STEPS_PER_CLOCK_READ 256

struct work_limit {
	u64 steps, deadline, allowance;
	bool is_spent;
};

/* Starts the allowance for one question to `size` bytes of DWARF. */
static inline void work_start(struct work_limit *work, size_t size)
{
	*work = (struct work_limit){ .allowance = WORK_BASE_NS + size * WORK_NS_PER_BYTE };
}

/* Gives 0, or FILE_TOO_LARGE once the time is used up. */
static inline int work_step(struct work_limit *work)
{
	if (++work->steps % WORK_STEPS_PER_CLOCK_READ == 0) {
		u64 now = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		if (!work->deadline)
			work->deadline = now + work->allowance;
		work->is_spent = now > work->deadline;
	}
	return work->is_spent ? FILE_TOO_LARGE : 0;
}
