/* How a recording is to be read. */
#pragma once

#include "store/store.h"

/*
 * A build-id given by the user. It overrides the recording's list of ids, but not an id in the
 * mapping's own record.
 */
struct perf_build_id {
	const char *path;
	struct build_id id;
};

struct perf_read_options {
	const struct ktally_log *log;
	struct binary_store *store; /* receives embedded symbols; NULL to ignore them */
	const struct perf_build_id *build_ids;
	size_t build_id_count;
};
