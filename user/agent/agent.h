/*
 * The agent samples in rounds, and writes the profile of each round, called a window, into a
 * folder, the spool. Beside that, threads may push the spool to servers, and serve HTTP.
 */
#pragma once

#include "agent/config.h"

struct agent;

/*
 * Locks the destination folder, binds the port, and starts threads, which inherit the signal mask.
 * `log` must outlive the agent, and is called from several threads.
 */
int agent_new(const struct agent_config *config, const struct ktally_log *log, struct agent **agent,
	      struct ktally_error *err);
/* Writes the open window and tries briefly to push it. Accepts NULL. */
void agent_free(struct agent *agent);

/*
 * Runs until the descriptor `interrupt` is readable (returns 1) or the last round has ended
 * (returns 0).
 */
int agent_run(struct agent *agent, int interrupt);

/* Whether at least one round has ended, and sampling failed in all of them. */
bool agent_never_sampled(const struct agent *agent);

/* Loads the settings again. If anything fails, it logs why and keeps the old ones. */
void agent_reload(struct agent *agent, const struct config_source *source);
