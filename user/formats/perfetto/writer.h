/*
 * An event stream as a Perfetto trace. Times are written as they come, whatever their clock, so
 * that they equal those of the other outputs.
 */
#pragma once

#include <stdio.h>

#include "process/tracker.h"
#include "profile/profile.h"

struct perfetto_writer;

/*
 * `tracker` follows the same stream, and names the tasks of samples. `store` names frames, and may
 * be NULL. Both must outlive the writer. Returns NULL if out of memory.
 */
struct perfetto_writer *perfetto_writer_new(FILE *out, const struct tracker *tracker,
					    struct binary_store *store);
/* Accepts NULL. */
void perfetto_writer_free(struct perfetto_writer *writer);

/* Takes all but samples. The trace is complete when its end returns. */
struct event_sink perfetto_writer_sink(struct perfetto_writer *writer);

/* Takes a sample with its stack. All stacks are of one profile, which must last until the end. */
int perfetto_writer_add_sample(struct perfetto_writer *writer, const struct event *event,
			       struct profile *profile, u32 stack, struct ktally_error *err);
