/* Loads inputs of any format that ktally reads. */
#pragma once

#include "io/load_options.h"

/*
 * Reads files, "-" and agents' folders into one profile with names. Several are merged, and keep
 * the sample types that all of them have. The caller frees the profile.
 */
int load_profile(const char *const *paths, size_t path_count, const struct load_options *options,
		 struct binary_store *store, struct profile **profile, struct ktally_error *err);

int load_paths(const char *const *paths, size_t path_count, const struct load_options *options,
	       struct binary_store *store, struct load_result *result, struct ktally_error *err);
int load_buffer(const void *data, size_t size, const struct load_options *options,
		struct binary_store *store, struct load_result *result, struct ktally_error *err);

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
