/*
 * An event stream as a Perfetto trace. Times are written as they come, whatever their clock, so
 * that they equal those of the other outputs.
 */
#pragma once

#include <stdio.h>

#include "analysis/views.h"
#include "process/tracker.h"

struct perfetto_writer;

struct perfetto_writer_options {
	enum frame_view frames;
	bool no_symbolize; /* name only the script frames */
};

/*
 * `tracker` follows the same stream, and names the tasks of samples. `store` names frames.
 * Both must outlive the writer. Returns NULL if out of memory.
 */
struct perfetto_writer *perfetto_writer_new(FILE *out, const struct tracker *tracker,
					    struct binary_store *store,
					    struct perfetto_writer_options options);
/* Accepts NULL. */
void perfetto_writer_free(struct perfetto_writer *writer);

/* Takes every event except samples. The trace is complete when the sink's `end` returns. */
struct event_sink perfetto_writer_sink(struct perfetto_writer *writer);

/*
 * Takes a sample with its stack. All stacks must be of one profile, which must last until the
 * stream ends.
 */
int perfetto_writer_add_sample(struct perfetto_writer *writer, const struct event *event,
			       struct profile *profile, u32 stack, struct ktally_error *err);
/* Says how many bytes of heap the event's process has in use after it. */
void perfetto_writer_set_heap(struct perfetto_writer *writer, const struct event *event, u64 bytes);
