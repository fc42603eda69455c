/* The agent: rounds of sampling into a spool, with a pusher and an HTTP server beside them. */
#pragma once

#include "agent/config.h"

struct agent;

/*
 * Takes the destination and the port, and starts threads, which inherit the signal mask.
 * `log` must outlive the agent, and bear calls from several threads.
 */
int agent_new(const struct agent_config *config, const struct ktally_log *log, struct agent **agent,
	      struct ktally_error *err);
/* Writes the open window and tries briefly to push it. Accepts NULL. */
void agent_free(struct agent *agent);

/* Works until `interrupt` is readable, which gives 1, or the last round has ended, which gives 0.
 */
int agent_run(struct agent *agent, int interrupt);

/* Whether rounds have ended, and sampling failed in each. */
bool agent_never_sampled(const struct agent *agent);

/* If anything fails, it says why in the log and goes on as before. */
void agent_reload(struct agent *agent, const struct config_source *source);
