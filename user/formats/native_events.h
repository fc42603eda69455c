/*
 * Takes the script frames out of an event stream, for formats that hold only addresses. A script
 * frame's address means nothing outside the process of ktally that made it up.
 */
#pragma once

#include "base/vec.h"
#include "profile/event.h"

/* Set the first two members, and leave the rest as zeroes. */
struct native_events {
	const char *format;	      /* its name, for the warning */
	const struct ktally_log *log; /* gets one warning, when the first frame is left out */
	bool has_omitted, failed;
	struct event event;
	VEC(u64) frames;
};

/*
 * Returns the event as it would be if no runtime were read, or NULL if there would be none. The
 * result is valid until the next call. If memory runs out, returns NULL and sets `failed`.
 */
const struct event *native_events_filter(struct native_events *native, const struct event *event);
void native_events_free(struct native_events *native);
