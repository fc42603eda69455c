/* What the agent says about itself. */
#pragma once

#include "agent/pusher.h"
#include "capture/capture.h"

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
	struct capture_stats capture; /* summed over all captures; map_bytes is the present one's */
	u64 samples_written, samples_discarded;
	double whole_share; /* in the last window that had samples; NaN before that */
	u64 memory_budget, memory_trims;
	u64 pulls_served, pulls_refused;
	struct spool_stats spool;
	struct push_stats push;
};

void capture_stats_add(struct capture_stats *sum, const struct capture_stats *more);

/* In Prometheus's text format, with this process's own use of resources. */
void metrics_write(const struct metrics *metrics, FILE *out);

/* Of this process; 0 if unknown. */
u64 resident_bytes(void);
