/*
 * Turns decoded records, given in time order, into the event stream. The rules that perf.data and
 * PerfDataProto share are here.
 */
#pragma once

#include "formats/perf/recording.h"
#include "profile/sample_detail.h"

/* A sample as recorded. */
struct raw_sample {
	struct event
		event; /* of its sample: sampler, fields, ip, cgroup, and weight as the period */
	struct sample_detail detail;
	const u64 *chain; /* with context markers */
	size_t chain_size;
	u16 misc;

	const u64 *deferred; /* user frames that came in a later record; may be NULL */
	size_t deferred_size;
	bool weight_only;  /* adds its weight to an earlier sample */
	bool exact_weight; /* a weight of 0 really means 0 */
};

/* enum sample_field, from perf's sample_type. */
static inline u32 sample_fields_of(u64 sample_type)
{
	return (sample_type & PERF_SAMPLE_TID ? SAMPLE_HAS_TASK : 0) |
	       (sample_type & PERF_SAMPLE_TIME ? SAMPLE_HAS_TIME : 0) |
	       (sample_type & PERF_SAMPLE_CPU ? SAMPLE_HAS_CPU : 0) |
	       (sample_type & PERF_SAMPLE_CGROUP ? SAMPLE_HAS_CGROUP : 0);
}

struct stream;

/* With `as_recorded`, mappings are neither repaired nor joined. NULL if out of memory. */
struct stream *stream_new(struct recording *recording, const struct event_sink *sink,
			  bool as_recorded);
void stream_free(struct stream *stream);

/* The first of these calls begins the stream, with the attrs known by then. */
int stream_sample(struct stream *stream, struct raw_sample *sample, struct ktally_error *err);
/* Any other event, with the type and misc of its record. The event may be changed. */
int stream_event(struct stream *stream, struct event *event, u32 type, u32 misc,
		 struct ktally_error *err);
int stream_end(struct stream *stream, struct ktally_error *err);

/* Counts a sample that belongs to no known attr. */
void stream_drop_sample(struct stream *stream);
