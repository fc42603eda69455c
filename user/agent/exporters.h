/* The agent's exporters. One that has no address has no thread and no connection. */
#pragma once

#include "agent/pusher.h"
#include "agent/spool_jobs.h"

/* The owner sets the first two members and zeroes the rest. */
struct exporters {
	struct spool *spool;
	const struct ktally_log *log;
	struct pusher *pushers[EXPORTER_COUNT];
	struct push_stats stats[EXPORTER_COUNT]; /* kept while an exporter is off */
};

struct exporter_metrics {
	struct push_stats stats;
	struct spool_backlog backlog;
};

/* Starts the threads that `config` needs. They idle until they are configured and allowed. */
int exporters_acquire(struct exporters *exporters, const struct agent_config *config,
		      struct ktally_error *err);
/* Applies the settings, and ends the threads that they do not need. */
void exporters_configure(struct exporters *exporters, const struct agent_config *config);
void exporters_allow(struct exporters *exporters, bool allowed);
/* Says that the spool has a new window. */
void exporters_wake(struct exporters *exporters);
void exporters_measure(struct exporters *exporters,
		       struct exporter_metrics metrics[EXPORTER_COUNT]);
/* Gives them a few seconds, side by side, to push what is left. */
void exporters_free(struct exporters *exporters);
