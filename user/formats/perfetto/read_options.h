/* Which profiles to take from a Perfetto trace. */
#pragma once

#include "analysis/time_range.h"
#include "profile/list.h"
#include "store/store.h"

struct perfetto_read_options {
	const struct ktally_log *log;
	struct binary_store *store; /* names the frames that have no name; may be NULL */
	bool has_kind;		    /* otherwise the trace must hold one kind only */
	enum profile_kind kind;
	u32 pid;	       /* only this process; 0 for all */
	const u64 *timestamps; /* only the dumps of these trace times */
	size_t timestamp_count;
	struct time_range range; /* only the samples and dumps within it */
	bool keep_times;	 /* CPU samples get the label timestamp_ns */
	bool annotate_frames;
	/*
	 * If set, there is a profile for each process, dump and heap. Otherwise there is one
	 * profile, whose samples have a pid label. Dumps that must not be summed are then refused,
	 * with a list of them.
	 */
	bool split;
};
