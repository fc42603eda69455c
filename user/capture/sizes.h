/* How large the kernel's buffers must be for a rate and a machine. */
#pragma once

#include "capture/options.h"

struct sizes {
	u32 shared_slots; /* scratch memory for uprobes, beyond one for each CPU; 0 without uprobes
			   */
	u64 drain_interval_ns;
	u32 count_entries; /* of each of the two count maps */
	u32 drain_keys;
	u32 drain_stacks; /* so many new ones call for an early drain */
	u32 stack_ids;	  /* a power of two */
	u32 waits;
	u32 ring_bytes;	    /* a power of two */
	u64 parking_bytes;  /* of user memory, for samples that wait for a table; at most */
	u64 code_bytes;	    /* of user memory, for the code objects of scripts; at most */
	u32 pool_slots;	    /* at most */
	u32 sideband_bytes; /* for each CPU; a power of two */
};

struct sizes sizes_choose(const struct capture_options *options, u32 online_cpus, u64 threads);
