#include "io/load_range.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "analysis/cut.h"
#include "analysis/describe.h"
#include "analysis/heap.h"
#include "formats/perf/reader.h"

/* An agent's windows meet a few milliseconds after the full second that a range would name. */
#define SLIVER 0.01
#define MUCH_EXCESS 0.1

static int report_no_times(const struct profile *profile, struct ktally_error *err)
{
	return error_set(err, -ETIME,
			 "its samples have no times, so it cannot be cut to a time range; record "
			 "with --timeline%s",
			 profile_heap_types(profile) == SIZE_MAX ? "" : " --labels timestamp_ns");
}

static bool is_sliver(const struct time_range *range, double part, double whole)
{
	double asked = (double)(range->until_ns ?: INT64_MAX) - (double)range->since_ns;

	return part < SLIVER * whole && part < asked / 2;
}

static int take_whole(struct ranger *ranger, const struct profile *profile,
		      struct ktally_error *err)
{
	const struct profile_header *header = profile_header(profile);
	struct extent whole = { .start_ns = header->time_ns }, part;
	double length, inside;
	int ret;

	if (time_range_has_offsets(&ranger->range) || header->time_ns <= 0)
		return report_no_times(profile, err);
	whole.end = (u64)(profile_end_ns(profile) - header->time_ns);
	ret = time_range_cut(&ranger->range, whole, &part, err);
	if (ret)
		return ret;
	length = (double)whole.end;
	inside = (double)(part.end - part.start);
	if (inside < length && !ranger->takes_whole)
		return report_no_times(profile, err);
	if (is_sliver(&ranger->range, inside, length))
		return error_set(err, -ERANGE, "the time range only touches it");
	ranger->kept_ns += length;
	ranger->excess_ns += length - inside;
	return 0;
}

int ranger_cut(struct ranger *ranger, const char *name, bool keep_times, struct profile **profile,
	       struct ktally_error *err)
{
	struct extent whole, part;
	s64 untimed = 0;
	int ret;

	if (!time_range_is_set(&ranger->range))
		return 0;
	if (profile_extent(*profile, &whole))
		ret = time_range_cut(&ranger->range, whole, &part, err)
			      ?: profile_cut(profile, part, keep_times, &untimed, err);
	else
		ret = take_whole(ranger, *profile, err);
	if (ret)
		error_prefix(err, "%s", name);
	warn_of_untimed(ranger->log, name, (u64)untimed);
	return ret;
}

void ranger_note_miss(struct ranger *ranger, const struct ktally_error *why)
{
	ranger->missed++;
	ranger->why = why ? *why : (struct ktally_error){ 0 };
}

void warn_of_untimed(const struct ktally_log *log, const char *name, u64 samples)
{
	if (samples)
		log_warn(log, "%s: left out %" PRIu64 " sample%s without a time, such as lost ones",
			 name, samples, samples == 1 ? "" : "s");
}

int ranger_report_misses(const struct ranger *ranger, struct ktally_error *err)
{
	if (ranger->missed == 1 && ranger->why.code)
		return error_set(err, -ENODATA, "%s", ranger->why.message);
	return error_set(err, -ENODATA,
			 "none of the %zu profiles falls within the time range; widen it",
			 ranger->missed);
}

void ranger_finish(const struct ranger *ranger)
{
	s64 excess = (s64)MIN_OF(ranger->excess_ns, 0x1p62);

	if (ranger->excess_ns > MUCH_EXCESS * ranger->kept_ns)
		log_warn(ranger->log,
			 "profiles without times are taken whole, which adds %s outside the time "
			 "range; record with --timeline, or give the agent "
			 "sample_labels=timestamp_ns",
			 describe_amount(excess, "nanoseconds").text);
}

static int stop_if_dated(UNUSED void *context, const struct stream_info *info,
			 struct ktally_error *err)
{
	return info->realtime_offset ? error_set(err, -EALREADY, "there is no need to guess") : 0;
}

static int skip_event(UNUSED void *context, UNUSED const struct event *event,
		      UNUSED struct ktally_error *err)
{
	return 0;
}

static int keep_end(void *context, u64 time, UNUSED struct ktally_error *err)
{
	*(u64 *)context = time;
	return 0;
}

s64 guess_realtime_offset(const char *path)
{
	const struct perf_read_options options = { 0 };
	u64 end = 0;
	struct event_sink sink = { &end, stop_if_dated, skip_event, keep_end };
	struct ktally_error ignored;
	struct input *input;
	struct stat status;
	s64 offset = 0;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || input_open(path, &input, &ignored))
		return 0;
	if (!perf_read(input, &options, &sink, &ignored) && end && input_modified_ns(input) > 0)
		offset = (s64)((u64)input_modified_ns(input) - end);
	input_free(input);
	return offset;
}

struct time_range time_range_by_clock(struct time_range range, s64 start_ns)
{
	u64 room = (u64)(INT64_MAX - start_ns);
	s64 since = start_ns + (s64)MIN_OF(range.from_ns, room);
	s64 until = start_ns + (s64)MIN_OF(range.to_ns, room);

	return (struct time_range){
		.since_ns = MAX_OF(range.since_ns, since),
		.until_ns =
			range.to_ns ? MIN_OF(range.until_ns ?: INT64_MAX, until) : range.until_ns,
	};
}
