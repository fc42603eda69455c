/* Writes events as the records of a perf.data file. writer.c puts the header around them. */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "formats/perf/bytes.h"
#include "profile/event.h"

/* A record's size has 16 bits, which limits the frames in it. */
#define MAX_FRAMES 8000

/* Starts as all zeroes, but for its first three fields. */
struct records {
	FILE *out;
	bool pipe;
	u64 sample_type;

	u64 written;
	struct bytes record;
	struct bytes build_ids;
	struct intern listed;	   /* the same records, to find repeats */
	u64 first_time, last_time; /* of the samples */

	u64 round_start;
	u64 newest, round_newest; /* the greatest time so far, and as of the last round */
	u64 floor; /* perf has processed up to this time, and would warn of anything older */

	bool kernel_mapped, kernel_sampled, truncation_named;
};

/* A lack of memory shows in `record` or `build_ids`, and a failed write in `out`. */
void records_add_event(struct records *records, const struct event *event);
void records_finish_round(struct records *records);

/* For any other record: append its fields to what the first gives, and call the second. */
struct bytes *records_begin(struct records *records, u32 type, u32 misc);
void records_end(struct records *records);
/* Writes bytes that are no record. */
void records_write(struct records *records, const void *data, size_t size);

void records_free(struct records *records);
