/* The labels that samples can be given, and their pprof keys. */
#pragma once

#include "base/error.h"

/* A set of labels has bit N for label N. The numbers are part of the public API. */
enum label {
	LABEL_PID,
	LABEL_TID,
	LABEL_TIMESTAMP,
	LABEL_EXECUTION_MODE,
	LABEL_COMM,
	LABEL_THREAD_TYPE,
	LABEL_THREAD_COMM,
	LABEL_CGROUP,
	LABEL_CODE_PAGE_SIZE,
	LABEL_DATA_PAGE_SIZE,
	LABEL_CPU,
	LABEL_CACHE_LATENCY,
	LABEL_DATA_SOURCE, /* also adds snoop_status */
	LABEL_TOTAL_LATENCY,
	LABEL_ISSUE_LATENCY,
	LABEL_TRANSLATION_LATENCY,
	LABEL_COUNT,
};

#define LABEL_BIT(label) (1U << (label))
/* In a live capture these labels need a timeline, in which samples are sent one by one. */
#define LABELS_OF_TIMELINE (LABEL_BIT(LABEL_TIMESTAMP) | LABEL_BIT(LABEL_CPU))

/* Keys that have no bit of their own. */
#define SNOOP_STATUS_KEY "snoop_status"
#define STATE_KEY "state"

const char *label_key(enum label label);

/* Adds the keys of a list such as "pid, comm" to `labels`. A failure is a usage error. */
int labels_parse(const char *list, u32 *labels, struct ktally_error *err);
