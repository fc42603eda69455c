/* Recordings of perf, simpleperf and quipper as an event stream. */
#pragma once

#include "base/input.h"
#include "formats/perf/detect.h"
#include "formats/perf/read_options.h"

/*
 * Reads perf.data or a PerfDataProto from the input's start, and sends its events to the sink.
 *
 * If the input is the header of a recording that is a folder, the data.N files beside it are read
 * too.
 *
 * A recording that was cut short gives its whole records and a warning. Other damage gives -EBADMSG
 * with the input's name, the offset and the cause, and the sink's `end` is not called. A recording
 * without samples is not an error here.
 */
int perf_read(struct input *input, const struct perf_read_options *options,
	      const struct event_sink *sink, struct ktally_error *err);
