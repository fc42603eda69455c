/* What a load is asked for, and what it gives. */
#pragma once

#include "analysis/time_range.h"
#include "analysis/views.h"
#include "analysis/windows.h"
#include "builder/builder.h"
#include "formats/perf/reader.h"

struct load_options {
	struct builder_options build; /* for recordings, though `split` applies to all inputs */
	bool no_symbolize;
	bool require_samples; /* an input without any is an error, rather than a warning */
	const struct perf_build_id *build_ids;
	size_t build_id_count;
	u32 pid;		    /* only this process; 0 for all */
	unsigned int folded_counts; /* on each line of folded stacks: 1, 2, or 0 to find out */
	enum frame_view frames;	    /* only to warn of inputs that it cannot be applied to */
	/* For Perfetto traces. */
	bool has_kind; /* if false, read the kind that the trace holds */
	enum profile_kind kind;
	const u64 *timestamps;
	size_t timestamp_count;
	bool annotate_frames;
	/*
	 * Only the samples within it. Offsets count from the start of each file or folder. Of
	 * several profiles whose samples have no times, those that overlap it are taken whole.
	 */
	struct time_range range;
	struct windows *windows; /* if not NULL, gets the times of the profiles that are merged */
	/* May be NULL. `total` is 0 if unknown. */
	void (*progress)(void *context, u64 done, u64 total);
	void *progress_context;
	const struct ktally_log *log;
};

/* Starts as all zeroes. The caller frees the list, also after a failure. */
struct load_result {
	struct profile_list list; /* of one profile, unless they are split */
	size_t recordings;	  /* inputs of single samples, which got the labels asked for */
	size_t traces;		  /* inputs that got only timestamp_ns, if that was asked for */
};
