/* Dumps of native heaps. Their counters are cumulative, so only the changes are kept. */
#pragma once

#include "formats/perfetto/clocks.h"
#include "formats/perfetto/results.h"

/* What a sequence has sent of a dump that has not ended. Starts as all zeroes. */
struct open_dump {
	struct id_tables tables;
	VEC(struct heap_change) samples;
	u64 next_index;
};

struct native_heaps {
	struct reading *reading;
	struct catalog *catalog;
	struct intern heaps;	/* by process and name */
	struct intern counters; /* by heap, sequence, the sequence's id of a stack, and stack */
	VEC(struct heap_counts) latest; /* by counter */
	VEC(struct heap_change) changes;
};

void open_dump_free(struct open_dump *dump);
void native_heaps_free(struct native_heaps *heaps);

bool native_heap_has_samples(const Pfread__Heap *packet);
/* `dump` and `tables` are those of the sequence. */
void native_heaps_add(struct native_heaps *heaps, u32 sequence, struct open_dump *dump,
		      struct id_tables *tables, const Pfread__Heap *packet);

void native_heaps_deliver(struct native_heaps *heaps, const struct clocks *clocks,
			  struct results *results);
