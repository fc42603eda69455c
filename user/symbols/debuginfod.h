/*
 * Asking the servers in DEBUGINFOD_URLS. The client library is loaded only then: it brings curl and
 * TLS with it, which would cost every run time and memory. Starts as all zeroes.
 */
#pragma once

#include "profile/event.h"

struct debuginfod {
	void *library;
	struct debuginfod_client *client;
	bool given_up; /* clear it to try again */
};

/* A new descriptor of the debug file, or of the binary itself; or a negative code. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *build_id, bool debug,
		     const struct ktally_log *log);
void debuginfod_close(struct debuginfod *servers);
