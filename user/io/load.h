/* Loads inputs of any format that ktally reads. */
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

/*
 * Reads files, "-" and agents' folders into one profile with names. Several are merged, and keep
 * the sample types that all of them have. The caller frees the profile.
 */
int load_profile(const char *const *paths, size_t path_count, const struct load_options *options,
		 struct binary_store *store, struct profile **profile, struct ktally_error *err);

/* Starts as all zeroes. The caller frees the list, also after a failure. */
struct load_result {
	struct profile_list list; /* of one profile, unless they are split */
	size_t recordings;	  /* inputs of single samples, which got the labels asked for */
	size_t traces;		  /* inputs that got only timestamp_ns, if that was asked for */
};

int load_paths(const char *const *paths, size_t path_count, const struct load_options *options,
	       struct binary_store *store, struct load_result *result, struct ktally_error *err);
int load_buffer(const void *data, size_t size, const struct load_options *options,
		struct binary_store *store, struct load_result *result, struct ktally_error *err);

/*
 * Sends a recording's events to `sink`, with their stacks unwound. Returns -ENOTSUP for other
 * inputs.
 */
int load_events(const char *path, const struct load_options *options, struct binary_store *store,
		const struct event_sink *sink, struct ktally_error *err);

/*
 * Parses a bound of the time range. It may be a duration before now, such as 15m. It may be a date,
 * a time of today or both, such as 2031-04-05 06:07[:08.5], which is local unless Z or an offset
 * follows. Or it may be @ and the seconds since 1970. A failure is a usage error.
 */
int load_parse_time(const char *text, s64 now_ns, s64 *ns, struct ktally_error *err);
/* Parses an offset from the start of a recording, such as 1.1s. An end must not be 0. */
int load_parse_offset(const char *text, bool is_end, u64 *ns, struct ktally_error *err);
int load_parse_build_id(const char *text, struct build_id *id, struct ktally_error *err);
/* Sets the kind from heap, java-heap or perf. */
int load_parse_mode(const char *text, struct load_options *load, struct ktally_error *err);
int load_parse_counts(const char *text, struct load_options *load, struct ktally_error *err);
int load_parse_pid(const char *text, struct load_options *load, struct ktally_error *err);

struct timestamps {
	VEC(u64) list;
};

/* Adds the times of a comma-separated list. The list is modified. */
int load_parse_timestamps(char *list, struct timestamps *timestamps, struct ktally_error *err);
