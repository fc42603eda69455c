/*
 * Counts the samples of a `perf script` text. They wait here until the text ends, because a
 * profile needs all its sample types first, and any line may bring a new event.
 */
#pragma once

#include "base/map.h"
#include "formats/perf_script/stack.h"
#include "profile/steps.h"

#define SCRIPT_MAX_EVENTS 512

struct script_event {
	u64 samples, periods;
	bool lacks_period; /* some sample had none, so the sum of periods means nothing */
	u32 column;	   /* the index of its first sample type */
};

struct script_count {
	u64 samples, periods;
};

/* A sample without its stack. Unlike a header, it does not point into the input. */
struct script_sample {
	struct script_header header; /* only the numbers are valid */
	u32 event, comm;
};

/* Set the first three members, and leave the rest as zeroes. */
struct script_tally {
	struct profile *profile;
	u32 labels; /* the LABEL_BIT()s that samples should get */
	bool rounds_times;

	struct steps steps;
	struct intern event_names, keys;
	VEC(struct script_event) events;
	VEC(struct script_count) counts; /* one for each key */
	struct map process_names, first_thread_names;
	size_t deepest;
	u64 first_time, last_time; /* each plus one, so that 0 means none */
	u64 realtime_offset;	   /* add this to a time to get wall-clock time; 0 if unknown */
	u64 lost;
};

void script_tally_free(struct script_tally *tally);

/* Each of these returns 0, -ENOMEM, or -E2BIG if there are too many events. */

/* Gives an event its place among the sample types, before any sample of it is seen. */
int script_tally_declare(struct script_tally *tally, struct span name, u32 *event);
/* Keeps what the header says, for script_tally_add() to use once the frames have been read. */
int script_tally_begin(struct script_tally *tally, const struct script_header *header,
		       struct script_sample *sample);
/* Counts the sample with the calls that `stack` holds, and empties that. */
int script_tally_add(struct script_tally *tally, const struct script_sample *sample,
		     struct script_stack *stack);
/* Gives the profile its sample types, samples and duration. */
int script_tally_finish(struct script_tally *tally, struct script_stack *stack);
