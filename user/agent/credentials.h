/* The files with the secrets and certificates for pushing. No message quotes their content. */
#pragma once

#include "agent/settings.h"
#include "base/error.h"

#define MAX_SECRET 16384

struct secret {
	const char *text; /* points into `buffer`; NULL if no file is configured */
	char buffer[MAX_SECRET];
};

/* Reads the bearer token or USER:PASSWORD. The caller wipes `secret`, also after a failure. */
int secret_read(const struct push_config *config, struct secret *secret, struct ktally_error *err);

/* The same for any file with one line. */
int secret_read_file(const char *path, struct secret *secret, struct ktally_error *err);

/* Whether the file holds certificates. An empty path is fine. */
int credentials_check_authorities(const char *path, struct ktally_error *err);

/*
 * Reads every file that `config` names, as a push would, but contacts no server. Calls `report` for
 * each file that is unusable, and returns whether there was none.
 */
bool credentials_check(const struct agent_config *config, const struct ktally_log *log,
		       void (*report)(const struct ktally_error *fault));
