/* One event stream from a tracer and, if there is one, a capture: in time order, on one clock. */
#pragma once

#include "capture/capture.h"
#include "ftrace/tracer.h"

struct timeline;

/*
 * Begins the stream, and starts both. `capture` may be NULL; if not, the tracer's clock must be
 * mono or boot. All four must outlive the timeline, which the caller frees after a failure too.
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

/* Stops both, sends the rest, and ends the stream. */
int timeline_stop(struct timeline *timeline, struct ktally_error *err);
