/* Dumps of Java heaps. Each graph is reduced to its tree as soon as it ends. */
#pragma once

#include "formats/perfetto/clocks.h"
#include "formats/perfetto/results.h"

/* What a sequence has sent of a graph that has not ended. */
struct open_graph;

struct java_heaps {
	struct reading *reading;
	VEC(struct java_dump) dumps;
};

void open_graph_free(struct open_graph *open);
void java_heaps_free(struct java_heaps *heaps);

/* `*open` is the sequence's, and is NULL between graphs. */
void java_heaps_add(struct java_heaps *heaps, struct open_graph **open, const Pfread__Graph *packet,
		    struct stamp stamp);
/* If a graph is still open, uses what has arrived of it. */
void java_heaps_abandon(struct java_heaps *heaps, struct open_graph **open);

void java_heaps_deliver(struct java_heaps *heaps, const struct clocks *clocks,
			struct results *results);
