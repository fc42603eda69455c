/* The labels that say where a sample comes from. */
#pragma once

#include "agent/config.h"
#include "profile/profile.h"

#define SERVICE_KEY "service"

/* Whether a static label may have this name. */
int labels_check_name(const char *name, struct ktally_error *err);

/*
 * Copies a profile whose samples have comm and cgroup labels, adding all that follows from those
 * and from `config`. Sample types get names that Pyroscope accepts.
 */
int labels_apply(const struct label_config *config, const struct profile *source,
		 struct profile **labelled, struct ktally_error *err);
