/* The table of keys, behind config.h. */
#pragma once

#include "agent/config.h"

/* Keys whose default follows from other keys are left 0. */
void config_set_defaults(struct agent_config *config);

int config_set(struct agent_config *config, const char *key, const char *value,
	       struct ktally_error *err);

/* Whether perfprofd has this key, and it means nothing here. */
bool config_key_is_ignored(const char *key);
