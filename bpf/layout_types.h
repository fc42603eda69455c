/* Pieces that the layouts of several runtimes have in common. */
#pragma once

#include <linux/types.h>

/* Where a function's code lies in its file: the usual part, and the rarely run part. */
struct loop_code {
	struct {
		__u32 start, size;
	} parts[2];
};

/* An exported variable, by a link-time address. */
struct layout_variable {
	__u64 address;
	/* The address is that of a pointer to the variable, which the loader has filled in. */
	__u64 is_indirect;
};
