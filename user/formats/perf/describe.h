/* The header features that the writer gives a recording. */
#pragma once

#include "formats/perf/bytes.h"
#include "formats/perf/format.h"
#include "profile/event.h"

struct description {
	const struct stream_info *info;
	const char *const *command;
	const struct perf_event_attr *attrs; /* one for each sampler */
	const struct bytes *build_ids;	     /* their records */
	u64 first_time, last_time;	     /* of the samples; 0 if unknown */
};

static inline u64 sampler_id(size_t index)
{
	return index + 1;
}

/* Appends the contents of a feature, or nothing if they are not known. */
void describe_feature(const struct description *description, u32 feature, struct bytes *out);
