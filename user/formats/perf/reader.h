/* Recordings of perf, simpleperf and quipper as an event stream. */
#pragma once

#include "base/input.h"
#include "symbols/binary.h"

/* How much of an input's start the two tests below want to see, if it is that long. */
#define PERF_DETECT_SIZE 4096

/* perf.data in file or pipe layout and either byte order, simpleperf's included. */
bool perf_data_detect(const u8 *start, size_t size);
/* quipper's PerfDataProto. It has no magic number, so try the formats that have one first. */
bool perf_proto_detect(const u8 *start, size_t size);

/* Replaces or adds to the recording's list, but loses to an id within the mapping's own record. */
struct perf_build_id {
	const char *path;
	struct build_id id;
};

struct perf_read_options {
	const struct ktally_log *log;
	struct binary_store *store; /* receives embedded symbols; NULL to ignore them */
	const struct perf_build_id *build_ids;
	size_t build_id_count;
};

/*
 * Reads either format from the input's start, and calls the sink's begin, event and end.
 *
 * The header of a recording that is a folder brings in the data.N files beside it.
 *
 * A recording that was cut short gives its whole records and a warning. Other damage gives
 * -EBADMSG, with the input's name, the offset and the cause, and end is not called. A recording
 * without samples is not an error here.
 */
int perf_read(struct input *input, const struct perf_read_options *options,
	      const struct event_sink *sink, struct ktally_error *err);
