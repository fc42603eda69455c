/*
 * Tells BPF who the target is. BPF keeps up with forks and with users by itself. It cannot match a
 * pattern, so it is given each name that is seen to match, and knows that name from then on.
 */
#pragma once

#include "capture/engine.h"

/* The owner sets the first two members, and zeroes the rest. */
struct members {
	const struct capture_options *options;
	struct engine *engine;
	bool may_lack_names; /* records were dropped, or the map of names was full */
	bool full, warned;
};

/* Adds all that the target has now. Call it once the side-band records are coming. */
int members_start(struct members *members, struct ktally_error *err);

/* Takes every side-band record, before it is applied. */
void members_note(struct members *members, const struct event *event);

/* Makes up for names that may have been missed. Call it at each drain. */
void members_refresh(struct members *members);
