/* Raw records to fields and text, by the formats that the kernel publishes. */
#pragma once

#include "ftrace/reader.h"
#include "profile/trace_event.h"

struct trace_decoder;

/* With `describe`, events get their text. NULL if out of memory. */
struct trace_decoder *trace_decoder_new(bool describe);
/* Accepts NULL. */
void trace_decoder_free(struct trace_decoder *decoder);

/* Learns an event's format. Its records decode to `tag`, which is positive. */
int trace_decoder_add(struct trace_decoder *decoder, struct ktally_ftrace *ftrace,
		      const char *group, const char *name, int tag, struct ktally_error *err);

/*
 * Fills in the event's names, fields, text and `task.tid`, which hold until the next call.
 * Returns the tag, 0 for a record of no known format, or -ENOMEM.
 */
int trace_decoder_decode(struct trace_decoder *decoder, const struct raw_record *record,
			 struct trace_event *event);
