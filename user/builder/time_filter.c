#include "builder/time_filter.h"

/* The end is not known yet, so a range that lies past it shows only when the stream has ended. */
static void set_start(struct time_filter *filter, u64 start)
{
	s64 offset = filter->info.realtime_offset;

	filter->has_start = true;
	filter->whole = (struct extent){ .start = start,
					 .end = UINT64_MAX,
					 .start_ns = offset ? (s64)(start + (u64)offset) : 0 };
	filter->has_part = !time_range_cut(&filter->range, filter->whole, &filter->part, NULL);
	if (filter->has_part)
		filter->info.start_time = filter->part.start;
}

static int filter_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct time_filter *filter = context;

	filter->source = info;
	filter->info = *info;
	filter->info.realtime_offset = info->realtime_offset ?: filter->realtime_offset;
	if (info->start_time)
		set_start(filter, info->start_time);
	return filter->next.begin(filter->next.context, &filter->info, err);
}

static bool is_wait(const struct time_filter *filter, const struct sample_event *sample)
{
	return sample->weight && sample->sampler < filter->info.sampler_count &&
	       filter->info.samplers[sample->sampler].unit == WEIGHT_OFF_CPU_NS;
}

static bool is_within(const struct time_filter *filter, u64 time)
{
	return filter->has_part && extent_holds(filter->part, time);
}

static int pass_sample(struct time_filter *filter, const struct event *event,
		       struct ktally_error *err)
{
	struct event clipped;

	if (!(event->sample.fields & SAMPLE_HAS_TIME)) {
		filter->untimed += event->sample.count;
		return 0;
	}
	filter->has_times = true;
	if (!filter->has_start)
		set_start(filter, event->time);
	if (!filter->has_part || !is_wait(filter, &event->sample))
		return is_within(filter, event->time)
			       ? filter->next.event(filter->next.context, event, err)
			       : 0;
	clipped = *event;
	clipped.sample.weight = extent_clip_wait(filter->part, event->time, event->sample.weight);
	return clipped.sample.weight ? filter->next.event(filter->next.context, &clipped, err) : 0;
}

static int filter_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct time_filter *filter = context;

	if (event->type == EVENT_SAMPLE)
		return pass_sample(filter, event, err);
	/* perf writes its sums of losses last, and without a time. */
	if (event->type == EVENT_LOST && !event->time)
		filter->untimed += event->lost.count;
	if (event->type == EVENT_LOST && !is_within(filter, event->time))
		return 0;
	return filter->next.event(filter->next.context, event, err);
}

static int finish_part(struct time_filter *filter, u64 end, struct ktally_error *err)
{
	if (filter->untimed && !filter->has_times)
		return error_set(
			err, -ETIME,
			"its samples have no times; record with perf's -T, or with ktally's "
			"--timeline");
	filter->whole.end = filter->has_start ? MAX_OF(end, filter->whole.start) : 0;
	return time_range_cut(&filter->range, filter->whole, &filter->part, err);
}

static int filter_end(void *context, u64 time, struct ktally_error *err)
{
	struct time_filter *filter = context;
	int ret = finish_part(filter, time, err);

	filter->has_failed = ret != 0;
	filter->info.comment_count = filter->source->comment_count;
	return ret ?: filter->next.end(filter->next.context, filter->part.end, err);
}

struct event_sink time_filter_sink(struct time_filter *filter)
{
	return (struct event_sink){ filter, filter_begin, filter_event, filter_end };
}
