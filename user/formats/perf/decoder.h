/* Decodes the kernel's records for the stream. */
#pragma once

#include "formats/perf/sample.h"

/* Set the first two members, and leave the rest as zeroes. */
struct decoder {
	const struct recording *recording;
	struct stream *stream;

	struct sample_buffers buffers, deferred_buffers;
	struct map switched_out; /* by tid: the sample that its time off the CPU will go to */
	struct map promised;	 /* by tid: samples that wait for their user frames */
	size_t promised_count;
};

void decoder_free(struct decoder *decoder);

/*
 * Sets the time and attr of one of the kernel's records. Returns 1 if the record should go to
 * decoder_deliver() once it is in time order, 0 if it is not needed, or a negative code.
 */
int decoder_identify(struct decoder *decoder, struct timed_record *record,
		     struct ktally_error *err);

int decoder_deliver(struct decoder *decoder, const struct timed_record *record,
		    struct ktally_error *err);

/* Sends the samples that still wait for something. */
int decoder_finish(struct decoder *decoder, struct ktally_error *err);
