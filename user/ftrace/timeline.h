/* Merges the events of a tracer and of an optional capture into one stream, in time order. */
#pragma once

#include "capture/capture.h"
#include "ftrace/tracer.h"

struct timeline;

/*
 * Begins the stream, and starts the tracer and the capture. `capture` may be NULL; otherwise the
 * tracer's clock must be mono or boot. The first four arguments must outlive the timeline. The
 * caller frees the timeline, even if this fails.
 */
int timeline_start(struct tracer *tracer, struct capture *capture, const struct target *target,
		   const struct event_sink *sink, struct timeline **timeline,
		   struct ktally_error *err);
/* Accepts NULL. */
void timeline_free(struct timeline *timeline);

/* Becomes readable when timeline_service() has work. */
int timeline_fd(const struct timeline *timeline);
/* Does that work, which may send events to the sink. Does not wait. */
int timeline_service(struct timeline *timeline, struct ktally_error *err);

/* Stops the tracer and the capture, sends the remaining events, and ends the stream. */
int timeline_stop(struct timeline *timeline, struct ktally_error *err);
