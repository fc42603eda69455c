/* The layout of SAMPLE records, and of the sample fields that end the kernel's other records. */
#pragma once

#include "formats/perf/order.h"
#include "formats/perf/stream.h"

/* Arrays in this machine's byte order and alignment. Starts as all zeroes. */
struct sample_buffers {
	VEC(u64) chain;
	VEC(struct branch) branches;
	u64 registers[64];
};

void sample_buffers_free(struct sample_buffers *buffers);

/* Sets the attr and time of a SAMPLE record. Returns false if it belongs to no attr. */
bool sample_identify(const struct recording *recording, struct timed_record *record);

/* The result points into the record and the buffers. */
int sample_decode(const struct recording *recording, const struct timed_record *record,
		  struct sample_buffers *buffers, struct raw_sample *sample,
		  struct ktally_error *err);

/*
 * Reads a count and that many addresses. Returns 0 or -ENOMEM. A bad count sets the cursor's
 * `overrun`.
 */
int sample_take_chain(struct cursor *cursor, struct sample_buffers *buffers, const u64 **chain,
		      size_t *size);

/*
 * The kernel appends pid, tid, time and cpu to records that are not samples. Reads those that are
 * there from the end of `rest`. Returns the index of the record's attr, or 0.
 */
u32 sample_decode_trailer(const struct recording *recording, const struct cursor *rest,
			  struct event *event);
