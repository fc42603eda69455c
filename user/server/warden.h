/*
 * The warden stands in for a binary server, and has a confined child do the work. If the child
 * fails, it starts another, and opens the same binaries in that one as they are needed. The file
 * that the child was reading gets FILE_HARMFUL from then on. Any thread may call these functions.
 */
#pragma once

#include "server/child.h"

struct warden;

enum server_failure {
	SERVER_DIED,
	SERVER_HUNG,
	SERVER_UNSOUND, /* its answer did not pass the checks */
	SERVER_OUT_OF_MEMORY,
	SERVER_FAILURE_COUNT,
};

struct warden_stats {
	u64 failures[SERVER_FAILURE_COUNT];
	u64 refused_files;
	u64 cpu_ns; /* of all children so far */
	u64 memory; /* resident */
};

/* The log is called from the thread that meets a failure. */
struct warden *warden_new(const struct ktally_log *log);
/* Accepts NULL. */
void warden_free(struct warden *warden);

/* Between these two there is a child. Outside, every request gets -ECANCELED. */
int warden_start(struct warden *warden, const struct child_limits *limits,
		 struct ktally_error *err);
void warden_stop(struct warden *warden);

/* What a store takes in place of a server of its own. */
struct answerer warden_answerer(struct warden *warden);
/* Replaces a child that has died between requests. Does nothing during one. */
void warden_tend(struct warden *warden);

struct warden_stats warden_get_stats(struct warden *warden);
