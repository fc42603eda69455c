/* Which capabilities the agent keeps. docs/security.md gives the reasons. */
#pragma once

#include "agent/settings.h"
#include "base/error.h"

/*
 * Gives up all that these settings do not need, and returns in `dropped` which those were. Each
 * thread has its own capabilities, so call it before a second thread starts.
 */
int privileges_drop(const struct agent_config *config, u64 *dropped, struct ktally_error *err);

/* Fails if new settings need one of those. */
int privileges_check(const struct agent_config *config, u64 dropped, struct ktally_error *err);
