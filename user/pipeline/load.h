/* Reading inputs of any format, which is told from their content. */
#pragma once

#include "pipeline/builder.h"

/* The build-id to assume for a path in a recording. */
struct load_build_id {
	const char *path;
	struct build_id id;
};

struct load_options {
	struct builder_options build; /* for recordings */
	bool no_symbolize;
	const struct load_build_id *build_ids;
	size_t build_id_count;
	/* For Perfetto traces. */
	bool has_kind; /* otherwise it is what the trace holds */
	enum profile_kind kind;
	u32 pid; /* 0 for all */
	const u64 *timestamps;
	size_t timestamp_count;
	bool annotate_frames;
	/* For an agent's folder: wall-clock nanoseconds, or 0 for no bound. */
	s64 since_ns, until_ns;
	/* May be NULL. `total` is 0 if unknown. */
	void (*progress)(void *context, u64 done, u64 total);
	void *progress_context;
	const struct ktally_log *log;
};

/*
 * Reads files, "-" and agents' folders into one profile with names. Several are merged, and must
 * then have the same sample types. The caller frees the profile.
 */
int load_profile(const char *const *paths, size_t path_count, const struct load_options *options,
		 struct binary_store *store, struct profile **profile, struct ktally_error *err);
