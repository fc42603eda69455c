/* Reads what all closures of a JavaScript function share. */
#pragma once

#include "runtimes/node/sources.h"

struct node_function {
	struct node_stamp stamp;
	const char *name; /* in the heap's arena */
	const struct node_source *source;
	u32 start_line;
	u64 bytecode; /* the array, or 0 */
	u64 baseline; /* Sparkplug's table of offsets, or 0 */
};

/* False if the object is no function of a script, or has changed while it was read. */
bool node_function_read(struct node_function *function, struct node_heap *heap,
			struct node_sources *sources, u64 shared, u32 thread);

/* The table of positions of its bytecode. It is empty if there is none. */
struct cursor node_function_positions(const struct node_function *function, struct node_heap *heap);
