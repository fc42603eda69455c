/* Reads the agent's settings from its configuration file and its command line. */
#pragma once

#include "agent/settings.h"
#include "base/error.h"

/* Where settings come from. `settings` override the file, and later ones override earlier ones. */
struct config_source {
	const char *path;	     /* may be NULL */
	const char *const *settings; /* KEY=VALUE */
	size_t setting_count;
	bool reloading; /* refuse an empty file, because it is probably being written */
};

/* Fills in all of `config`, defaults included. An error names the line or setting at fault. */
int config_load(const struct config_source *source, const struct ktally_log *log,
		struct agent_config *config, struct ktally_error *err);

/* Checks one KEY=VALUE on its own. */
int config_check_setting(const char *setting, struct ktally_error *err);
