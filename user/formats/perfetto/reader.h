/* Reads the heap dumps, heap graphs or CPU samples of a Perfetto trace. */
#pragma once

#include "base/input.h"
#include "profile/list.h"
#include "symbols/binary.h"

struct perfetto_read_options {
	const struct ktally_log *log;
	struct binary_store *store; /* names the frames that have no name; may be NULL */
	bool has_kind;		    /* otherwise the trace must hold one kind only */
	enum profile_kind kind;
	u32 pid;	       /* only this process; 0 for all */
	const u64 *timestamps; /* only the dumps of these trace times */
	size_t timestamp_count;
	bool annotate_frames;
	/*
	 * Gives a profile for each process, dump and heap. Otherwise there is one, whose samples
	 * have a pid label, and dumps that must not be summed are refused with their list.
	 */
	bool split;
};

/* Whether an input that starts so is a trace. It takes no pprof profile or PerfDataProto. */
bool perfetto_sniff(const u8 *start, size_t size);

/*
 * Adds at least one profile to `list`, by pid and then time. The caller frees it also after a
 * failure: -EBADMSG for damage, -ENODATA if nothing is selected, -EINVAL if too much is, -EFBIG
 * past a limit.
 */
int perfetto_read(struct input *input, const struct perfetto_read_options *options,
		  struct profile_list *list, struct ktally_error *err);
