/* The parts of a sample that only recordings made by perf or simpleperf have. */
#pragma once

#include "base/util.h"

struct branch {
	u64 from, to;
	u64 flags; /* perf_branch_entry's bit fields, in this machine's order */
};

/* A field that the recording lacks is 0. */
struct sample_detail {
	u64 data_address, data_source;
	bool has_data_address, has_data_source;
	u64 code_page_size, data_page_size;
	u64 cache_latency, total_latency;
	const struct branch *branches; /* newest first */
	u32 branch_count;
	bool branches_are_stack; /* recorded as a call stack, not as a history of jumps */
	bool returns_adjusted;	 /* the recorder has moved return addresses back already */
	/* From --call-graph dwarf. One register for each bit of the mask, in perf's numbering. */
	u64 register_abi, register_mask;
	const u64 *registers;
	const u8 *stack;
	size_t stack_size;
};
