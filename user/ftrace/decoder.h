/* Decodes raw records into fields and text, using the formats that the kernel publishes. */
#pragma once

#include "ftrace/reader.h"
#include "profile/trace_event.h"

struct trace_decoder;

/* With `describe`, each event is also formatted as text. Returns NULL if out of memory. */
struct trace_decoder *trace_decoder_new(bool describe);
/* Accepts NULL. */
void trace_decoder_free(struct trace_decoder *decoder);

/*
 * Loads an event's format. Decoding one of its records will return `tag`, which must be positive.
 */
int trace_decoder_add(struct trace_decoder *decoder, struct ktally_ftrace *ftrace,
		      const char *group, const char *name, int tag, struct ktally_error *err);

/*
 * Fills in the event's names, fields, text and `task.tid`, which are valid until the next call.
 * Returns the event's tag, 0 for a record of unknown format, or -ENOMEM.
 */
int trace_decoder_decode(struct trace_decoder *decoder, const struct raw_record *record,
			 struct trace_event *event);
