/* Making up for records that were never sent, or were dropped, by reading /proc. */
#pragma once

#include "capture/live_state.h"

enum reading {
	READ_ON_TIME,
	READ_LATE,	   /* at the time of a sample or a record: the process has run on since */
	READ_SAME_PROGRAM, /* late, for a sample that shows that no exec has been missed */
};

/* Makes the process known, or brings it up to date, with events at `time`. */
int live_read_process(struct live *live, u32 pid, u64 time, enum reading reading,
		      struct ktally_error *err);
