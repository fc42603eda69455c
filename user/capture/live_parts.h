/* What the live view of processes works with. All of it must outlive the view. */
#pragma once

#include "capture/heap_doubts.h"
#include "capture/interpreters.h"
#include "capture/members.h"
#include "capture/perf.h"
#include "capture/tables.h"

struct live_parts {
	const struct target *target;
	struct binary_store *store;
	struct engine *engine;
	struct members *members;
	struct perf_events *perf;
	struct tables *tables;
	struct interpreters *interpreters;
	struct uprobes *uprobes;
	struct heap_doubts *heap_doubts;
	struct queue *out; /* gets each event once it is applied, with its binary held */
	const struct ktally_log *log;
};
