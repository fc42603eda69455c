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
 * Sets the time and attr of a record of the kernel. Returns 1 if it is to be passed to
 * decoder_deliver() in its turn, 0 if it is of no use, or a negative code.
 */
int decoder_identify(struct decoder *decoder, struct timed_record *record,
		     struct ktally_error *err);

int decoder_deliver(struct decoder *decoder, const struct timed_record *record,
		    struct ktally_error *err);

/* Sends the samples that still wait for something. */
int decoder_finish(struct decoder *decoder, struct ktally_error *err);
