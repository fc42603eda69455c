/*
 * Tidies a recording's mappings. Code that was moved to huge pages gets its file back, pieces that
 * continue each other are joined, and build-ids and embedded symbols are added. A mapping is held
 * back as long as the next record may still change it.
 */
#pragma once

#include "formats/perf/recording.h"

/* Set the first three members, and leave the rest as zeroes. */
struct mappings {
	struct recording *recording;
	const struct event_sink *sink;
	bool as_recorded; /* neither repair nor join */

	struct map last;	    /* by pid: its latest mapping */
	struct last_mapping *held;  /* the one of those that the sink has not seen yet */
	VEC(struct event) huge_run; /* adjacent mappings that may be huge pages */
	char *huge_path;
};

void mappings_free(struct mappings *mappings);

int mappings_add(struct mappings *mappings, const struct event *event, struct ktally_error *err);

/* Sends what is held back. Call it before any other kind of event, and before the calls below. */
int mappings_flush(struct mappings *mappings, struct ktally_error *err);

static inline bool mappings_pending(const struct mappings *mappings)
{
	return mappings->held || mappings->huge_run.count;
}

/* Whether the process has mapped anything, or has inherited an address space. */
bool mappings_known(const struct mappings *mappings, u32 pid);
int mappings_inherit(struct mappings *mappings, u32 pid, struct ktally_error *err);
void mappings_forget(struct mappings *mappings, u32 pid);
