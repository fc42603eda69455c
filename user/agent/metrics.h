/* The agent's own counters, which it serves at /metrics. */
#pragma once

#include <stdio.h>

#include "agent/exporters.h"
#include "agent/origins/pod_watch.h"
#include "agent/pulls.h"
#include "capture/capture.h"
#include "server/warden.h"

enum round_result {
	ROUND_OK,
	ROUND_NO_CONSENT,
	ROUND_NO_TARGET,
	ROUND_CAPTURE_FAILED,
	ROUND_DISK_FULL,
	ROUND_WRITE_FAILED,
	ROUND_RESULT_COUNT,
};

const char *round_result_name(enum round_result result);

struct metrics {
	u64 start_time;	 /* wall clock */
	u64 update_time; /* MONOTONIC */
	bool consent, sampling;
	enum round_result last_round;
	u64 rounds[ROUND_RESULT_COUNT];
	u64 reloads, failed_reloads;
	struct capture_stats capture; /* summed over all sessions, except for map_bytes */
	u64 samples_written, samples_discarded;
	double whole_share; /* in the last window that had samples; NaN before that */
	u64 memory_budget, memory_trims;
	struct pull_counts pulls;
	struct warden *warden; /* asked at each scrape */
	struct watch_stats watch;
	struct spool_stats spool;
	struct exporter_metrics exporters[EXPORTER_COUNT];
};

void capture_stats_add(struct capture_stats *sum, const struct capture_stats *more);

/* Writes them in Prometheus's text format, and adds this process's use of CPU, memory and files. */
void metrics_write(const struct metrics *metrics, FILE *out);
