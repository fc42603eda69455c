#include "agent/exporters.h"

#include "agent/export/otlp.h"
#include "agent/export/pyroscope.h"

static const struct backend *const backends[EXPORTER_COUNT] = {
	[EXPORTER_PUSH] = &pyroscope_backend,
	[EXPORTER_OTLP] = &otlp_backend,
};

int exporters_acquire(struct exporters *exporters, const struct agent_config *config,
		      struct ktally_error *err)
{
	int ret = 0;

	for (enum exporter i = 0; !ret && i < EXPORTER_COUNT; i++) {
		if (*exporter_config(config, i)->url && !exporters->pushers[i])
			ret = pusher_new(backends[i], exporters->spool, exporters->log,
					 &exporters->stats[i], &exporters->pushers[i], err);
	}
	return ret;
}

void exporters_configure(struct exporters *exporters, const struct agent_config *config)
{
	u32 active = 0;

	for (enum exporter i = 0; i < EXPORTER_COUNT; i++)
		active |= (u32) !!*exporter_config(config, i)->url << i;
	spool_set_exporters(exporters->spool, active, config->push.keep);
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		struct pusher *pusher = exporters->pushers[i];

		if (pusher)
			pusher_configure(pusher, exporter_config(config, i));
		if (!pusher || active & 1U << i)
			continue;
		exporters->stats[i] = pusher_get_stats(pusher);
		pusher_free(pusher);
		exporters->pushers[i] = NULL;
	}
}

void exporters_allow(struct exporters *exporters, bool allowed)
{
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		if (exporters->pushers[i])
			pusher_allow(exporters->pushers[i], allowed);
	}
}

void exporters_wake(struct exporters *exporters)
{
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		if (exporters->pushers[i])
			pusher_wake(exporters->pushers[i]);
	}
}

void exporters_measure(struct exporters *exporters, struct exporter_metrics metrics[EXPORTER_COUNT])
{
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		struct pusher *pusher = exporters->pushers[i];

		metrics[i].stats = pusher ? pusher_get_stats(pusher) : exporters->stats[i];
		metrics[i].backlog = spool_get_backlog(exporters->spool, i);
	}
}

void exporters_free(struct exporters *exporters)
{
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		if (exporters->pushers[i])
			pusher_finish(exporters->pushers[i]);
	}
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++)
		pusher_free(exporters->pushers[i]);
}
