/* Times on any of a trace's clocks, as trace time. A snapshot may come after the times it serves.
 */
#pragma once

#include "formats/perfetto/reading.h"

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
/* To be called for each packet that has a time, because some clocks count from the last one. */
struct stamp clocks_stamp(struct clocks *clocks, u32 sequence, u32 clock, u64 time);

/* Ends the snapshots, and allows conversion. */
void clocks_link(struct clocks *clocks);
bool clocks_convert(const struct clocks *clocks, struct stamp stamp, s64 *time);
