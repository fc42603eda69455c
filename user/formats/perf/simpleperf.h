/*
 * What simpleperf adds to perf.data: event names, and the symbols of the binaries that were hit.
 * The parsers mark the cursor if the contents do not fit.
 */
#pragma once

#include "formats/perf/cursor.h"
#include "formats/perf/recording.h"

int simpleperf_parse_meta_info(struct recording *recording, struct cursor *cursor,
			       struct ktally_error *err);
int simpleperf_parse_files(struct recording *recording, struct cursor *cursor,
			   struct ktally_error *err);
int simpleperf_parse_file_messages(struct recording *recording, struct cursor *cursor,
				   struct ktally_error *err);
/* Ignores the types that it has no use for. */
int simpleperf_parse_record(struct recording *recording, u32 type, struct cursor *body,
			    struct ktally_error *err);

/* Gives a mapping the symbols that the recording has for it, if any. */
int simpleperf_set_binary(struct recording *recording, struct event *mapping,
			  struct ktally_error *err);

void simpleperf_free(struct recording *recording);
