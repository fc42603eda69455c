#include "formats/perfetto/clocks.h"

#include "base/search.h"

#define BOOT_CLOCK 6
/* These ids mean something else in each sequence. */
#define FIRST_PRIVATE_CLOCK 64
#define LAST_PRIVATE_CLOCK 127
/* A clock may be linked to the trace's clock through at most this many snapshots. */
#define MAX_HOPS 4

struct tie {
	u64 ns;
	u64 offset; /* add this to get trace time; the sum may wrap */
};

struct trace_clock {
	u64 unit_ns, last_ns;
	bool incremental;
	u32 rank; /* 1 for the trace's clock, 1 more for each hop, and 0 while it has no ties */
	VEC(struct tie) ties;
};

struct clock_value {
	struct trace_clock *clock;
	u64 ns;
	u32 snapshot;
};

void clocks_free(struct clocks *clocks)
{
	map_for_each(entry, &clocks->clocks) {
		struct trace_clock *clock = entry->pointer;

		if (clock)
			vec_free(&clock->ties);
		free(clock);
	}
	map_free(&clocks->clocks);
	vec_free(&clocks->values);
}

static u64 key_of(u32 sequence, u32 id)
{
	return id >= FIRST_PRIVATE_CLOCK && id <= LAST_PRIVATE_CLOCK ? (u64)sequence << 32 | id
								     : id;
}

void clocks_add_snapshot(struct clocks *clocks, u32 sequence, const Pfread__Clocks *snapshot)
{
	struct reading *reading = clocks->reading;

	if (!clocks->trace_clock)
		clocks->trace_clock = snapshot->trace_clock;
	clocks->snapshots++;
	for (size_t i = 0; i < snapshot->n_clocks; i++) {
		const Pfread__Clocks__Clock *given = snapshot->clocks[i];
		struct map_entry *entry =
			reading_slot(reading, &clocks->clocks, key_of(sequence, given->id));
		struct clock_value value = { .snapshot = clocks->snapshots };

		if (!entry->pointer && !reading->status)
			entry->pointer = reading_calloc(reading, 1, sizeof(*value.clock));
		value.clock = entry->pointer;
		if (!value.clock)
			return;
		value.clock->unit_ns = given->unit_ns ?: 1;
		value.clock->incremental = given->incremental;
		value.ns = value.clock->last_ns = given->time * value.clock->unit_ns;
		reading_ok(reading, vec_push(&clocks->values, value));
	}
}

struct stamp clocks_stamp(struct clocks *clocks, u32 sequence, u32 id, u64 time)
{
	struct stamp stamp = { key_of(sequence, id), time };
	struct trace_clock *clock = id ? map_get(&clocks->clocks, stamp.clock) : NULL;

	if (clock)
		stamp.ns *= clock->unit_ns;
	if (clock && clock->incremental)
		stamp.ns = clock->last_ns += stamp.ns;
	return stamp;
}

/* Converts with the last snapshot that is not later than `ns`, or else with the first one. */
static u64 to_trace_time(const struct trace_clock *clock, u64 ns)
{
	size_t count = clock->ties.count;
	size_t next = search_first_not(i, 1, count, clock->ties.items[i].ns <= ns);

	return count ? ns + clock->ties.items[next - 1].offset : ns;
}

/*
 * If the snapshot has a clock of this rank, links its other clocks to trace time through that one.
 */
static void tie_snapshot(struct clocks *clocks, const struct clock_value *first,
			 const struct clock_value *end, u32 rank)
{
	const struct clock_value *known = first;
	u64 time;

	while (known < end && known->clock->rank != rank)
		known++;
	if (known == end)
		return;
	time = to_trace_time(known->clock, known->ns);
	for (const struct clock_value *value = first; value < end; value++) {
		struct tie tie = { value->ns, time - value->ns };

		if (value->clock->rank && value->clock->rank <= rank)
			continue;
		value->clock->rank = rank + 1;
		reading_ok(clocks->reading, vec_push(&value->clock->ties, tie));
	}
}

static int compare_ties(const void *left, const void *right)
{
	const struct tie *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE((s64)a->offset, (s64)b->offset);
}

void clocks_link(struct clocks *clocks)
{
	const struct clock_value *values = clocks->values.items;
	size_t count = clocks->values.count;
	struct trace_clock *origin;

	clocks->trace_clock = clocks->trace_clock ?: BOOT_CLOCK;
	origin = map_get(&clocks->clocks, clocks->trace_clock);
	if (!origin)
		return;
	origin->rank = 1;
	for (u32 rank = 1; rank <= MAX_HOPS; rank++) {
		for (size_t first = 0, end = 0; first < count; first = end) {
			while (end < count && values[end].snapshot == values[first].snapshot)
				end++;
			tie_snapshot(clocks, values + first, values + end, rank);
		}
		map_for_each(entry, &clocks->clocks) {
			struct trace_clock *clock = entry->pointer;

			if (clock->rank == rank + 1)
				vec_sort(&clock->ties, compare_ties);
		}
	}
}

bool clocks_convert(const struct clocks *clocks, struct stamp stamp, s64 *time)
{
	const struct trace_clock *clock = map_get(&clocks->clocks, stamp.clock);

	if (!stamp.clock || stamp.clock == clocks->trace_clock)
		*time = (s64)stamp.ns;
	else if (clock && clock->rank)
		*time = (s64)to_trace_time(clock, stamp.ns);
	else
		return false;
	return true;
}

u64 clocks_first_snapshot(const struct clocks *clocks)
{
	u64 first = UINT64_MAX;

	vec_for_each(value, &clocks->values) {
		if (value->clock->rank == 1)
			first = MIN_OF(first, value->ns);
	}
	return first <= INT64_MAX ? first : 0;
}

s64 clocks_wall_time(const struct clocks *clocks, u64 time)
{
	const struct trace_clock *wall = map_get(&clocks->clocks, PERFETTO_WALL_CLOCK);

	if (!wall || !wall->rank)
		return 0;
	return MAX_OF((s64)(time - (wall->ties.count ? wall->ties.items[0].offset : 0)), 0);
}
