/* The window that is being sampled. It collects pieces, and is then written to the spool. */
#pragma once

#include "agent/session.h"
#include "agent/spool.h"
#include "base/outfile.h"

/* Starts as all zeroes. */
struct window {
	bool begun;
	u64 start_time; /* wall clock */
	struct profile *profile;
	struct spool_name name;
	struct outfile *perf_data;
	struct ktally_error perf_data_error;
};

/* The session must have been cut or started just now. */
void window_begin(struct window *window, struct session *session, struct spool *spool,
		  bool perf_data);

/* Adds a piece to the window, and takes ownership of it. */
int window_add(struct window *window, struct profile *piece, struct ktally_error *err);

/* Finishes the window's perf.data. Call it after the last piece, and before the session ends. */
void window_detach(struct window *window, struct session *session);

/*
 * Writes the files and syncs them to disk. If only the perf.data fails, the call succeeds and the
 * error is left in `perf_data_error`.
 */
int window_write(struct window *window, struct spool *spool, struct ktally_error *err);

/* Discards what was not written, and leaves the window as new. */
void window_reset(struct window *window);
