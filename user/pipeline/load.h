/* Reading inputs of any format, which is told from their content. */
#pragma once

#include "formats/perf/reader.h"
#include "pipeline/builder.h"

struct load_options {
	struct builder_options build; /* for recordings; `split` is for all inputs */
	bool no_symbolize;
	bool require_samples; /* an input without any is an error, rather than a warning */
	const struct perf_build_id *build_ids;
	size_t build_id_count;
	u32 pid; /* only this process; 0 for all */
	/* For Perfetto traces. */
	bool has_kind; /* otherwise it is what the trace holds */
	enum profile_kind kind;
	const u64 *timestamps;
	size_t timestamp_count;
	bool annotate_frames;
	/* Only profiles that overlap this range: wall-clock nanoseconds, or 0 for no bound. */
	s64 since_ns, until_ns;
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
	size_t recordings;	  /* inputs that were events, and so have the labels asked for */
};

int load_paths(const char *const *paths, size_t path_count, const struct load_options *options,
	       struct binary_store *store, struct load_result *result, struct ktally_error *err);
int load_buffer(const void *data, size_t size, const struct load_options *options,
		struct binary_store *store, struct load_result *result, struct ktally_error *err);

/* Sends a recording to `sink`, with whole stacks. -ENOTSUP for an input that is no recording. */
int load_events(const char *path, const struct load_options *options, struct binary_store *store,
		const struct event_sink *sink, struct ktally_error *err);

/*
 * A bound of the time range: a duration before now, as 15m; a date, a time of today or both, as
 * 2031-04-05 06:07[:08], local unless Z or an offset follows; or @ and seconds since 1970.
 * A failure is a usage error.
 */
int load_parse_time(const char *text, s64 now_ns, s64 *ns, struct ktally_error *err);
int load_parse_build_id(const char *text, struct build_id *id, struct ktally_error *err);
/* Sets the kind from heap, java-heap or perf. */
int load_parse_mode(const char *text, struct load_options *load, struct ktally_error *err);
int load_parse_pid(const char *text, struct load_options *load, struct ktally_error *err);

struct timestamps {
	VEC(u64) list;
};

/* Adds those of a list with commas, which it cuts up. */
int load_parse_timestamps(char *list, struct timestamps *timestamps, struct ktally_error *err);
