/* The table of configuration keys: their defaults, and how each is parsed and printed. */
#pragma once

#include <stdio.h>

#include "agent/settings.h"
#include "base/error.h"

/* A key whose default depends on other keys is left 0. config_load() fills it in at the end. */
void config_set_defaults(struct agent_config *config);

int config_set(struct agent_config *config, const char *key, const char *value,
	       struct ktally_error *err);

/* Whether this is one of the keys of Android's perfprofd that have no meaning here. */
bool config_key_is_ignored(const char *key);

/* Writes every key, in a form that config_load() reads back. */
void config_print(const struct agent_config *config, FILE *out);
