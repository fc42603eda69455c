/* An event stream as perf.data. Script frames are left out, with a warning. */
#pragma once

#include <stdio.h>

#include "profile/event.h"

struct perf_writer;

struct perf_writer_options {
	const char *const *command; /* the command line to note in the header, ended by NULL */
	const struct ktally_log *log;
	/* Leave out the stacks, because perf2bolt cannot read samples that have them. */
	bool flat;
};

/*
 * Writes the file layout, or the pipe layout if `out` cannot seek. The recording is complete when
 * the sink's end returns; write errors stay in `out`, for whoever closes it. `options` may be
 * NULL; what it points to must outlive the writer. Returns NULL if out of memory.
 */
struct perf_writer *perf_writer_new(FILE *out, const struct perf_writer_options *options);
/* Accepts NULL. */
void perf_writer_free(struct perf_writer *writer);

struct event_sink perf_writer_sink(struct perf_writer *writer);
/* Whether it has left out any script frames. */
bool perf_writer_has_omitted(const struct perf_writer *writer);
