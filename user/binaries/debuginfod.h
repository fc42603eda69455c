/*
 * Asking the servers in DEBUGINFOD_URLS. The client library is loaded only then: it brings curl and
 * TLS with it, which would cost every run time and memory. Starts as all zeroes but for the log.
 */
#pragma once

#include "profile/event.h"

struct debuginfod {
	const struct ktally_log *log;
	void *library;
	struct debuginfod_client *client;
	bool given_up;
};

/* A new descriptor of the debug file, or of the binary itself; or a negative code. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *build_id, bool debug);
/* The same for a source file of the binary, by its absolute path. */
int debuginfod_fetch_source(struct debuginfod *servers, const struct build_id *build_id,
			    const char *path);
void debuginfod_close(struct debuginfod *servers);
