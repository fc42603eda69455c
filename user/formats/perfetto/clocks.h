/*
 * Converts times on any of a trace's clocks to trace time. The snapshot that links two clocks may
 * come later in the trace than the times that need it.
 */
#pragma once

#include "formats/perfetto/reading.h"

#define PERFETTO_WALL_CLOCK 1
#define PERFETTO_COARSE_CLOCK 4

struct stamp {
	u64 clock; /* 0 if this is trace time already */
	u64 ns;
};

struct clocks {
	struct reading *reading;
	u32 trace_clock;
	u32 snapshots;
	struct map clocks;
	VEC(struct clock_value) values;
};

void clocks_free(struct clocks *clocks);
void clocks_add_snapshot(struct clocks *clocks, u32 sequence, const Pfread__Clocks *snapshot);
/*
 * Call this for every packet that has a time, because some clocks count from the previous packet.
 */
struct stamp clocks_stamp(struct clocks *clocks, u32 sequence, u32 clock, u64 time);

/* Call this after the last snapshot. Only then can times be converted. */
void clocks_link(struct clocks *clocks);
bool clocks_convert(const struct clocks *clocks, struct stamp stamp, s64 *time);
/* The trace time of the earliest snapshot, which recorders take as they start; 0 if unknown. */
u64 clocks_first_snapshot(const struct clocks *clocks);
/* What the wall clock showed at a trace time; 0 if unknown. */
s64 clocks_wall_time(const struct clocks *clocks, u64 time);
