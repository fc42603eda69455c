#include "analysis/time_range.h"

#include "analysis/describe.h"

/* Times of a damaged file can be anything, so sums are taken in a wider type. */
typedef __int128 wide;

static int report_miss(struct extent whole, struct ktally_error *err)
{
	s64 length = (s64)MIN_OF(whole.end - whole.start, (u64)(INT64_MAX - whole.start_ns));

	return error_set(err, -ERANGE, "the time range lies outside it: it lasts %s%s%s",
			 describe_amount(length, "nanoseconds").text,
			 whole.start_ns ? ", from " : "",
			 describe_clock_range(whole.start_ns, whole.start_ns + length).text);
}

int time_range_cut(const struct time_range *range, struct extent whole, struct extent *part,
		   struct ktally_error *err)
{
	wide length = whole.end - whole.start, first = range->from_ns, limit = length + 1;

	whole.start_ns = MAX_OF(whole.start_ns, 0);
	if (time_range_has_clock(range) && !whole.start_ns)
		return error_set(err, -EINVAL,
				 "it does not say at what time of day it was recorded; choose by "
				 "offsets from its start, with --from and --to");
	if (range->to_ns)
		limit = MIN_OF(limit, (wide)range->to_ns);
	if (range->since_ns)
		first = MAX_OF(first, (wide)range->since_ns - whole.start_ns);
	if (range->until_ns)
		limit = MIN_OF(limit, (wide)range->until_ns - whole.start_ns);
	if (first >= limit)
		return report_miss(whole, err);
	*part = (struct extent){
		.start = whole.start + (u64)first,
		.end = whole.start + (u64)MIN_OF(limit, length),
		.start_ns = whole.start_ns ? (s64)MIN_OF(whole.start_ns + first, INT64_MAX) : 0,
		.is_cut_short = limit <= length,
	};
	return 0;
}

u64 extent_clip_wait(struct extent extent, u64 time, u64 length)
{
	wide start = MAX_OF((wide)time - length, (wide)extent.start);
	wide end = MIN_OF((wide)time, (wide)extent.end);

	return end > start ? (u64)(end - start) : 0;
}

void profile_set_extent(struct profile *profile, struct extent extent)
{
	struct profile_header *header = profile_edit_header(profile);

	header->time_ns = extent.start_ns;
	header->duration_ns = (s64)MIN_OF(extent.end - extent.start, INT64_MAX);
	header->end_ns = 0;
}
