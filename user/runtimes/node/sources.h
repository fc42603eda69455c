/*
 * What is known of one process's scripts. V8 counts places in characters, so the lines of a script
 * have to be found in its source. That is read once, and only where its lines start is kept.
 */
#pragma once

#include "runtimes/node/heap.h"

struct node_sources;
struct node_source;

struct node_sources *node_sources_new(void);
void node_sources_free(struct node_sources *sources);

/* Forgets scripts if they take too much memory. No other call frees one. */
void node_sources_trim(struct node_sources *sources);

/* Finds or reads the script at `address`, which has this stamp. NULL if it cannot be read. */
const struct node_source *node_sources_get(struct node_sources *sources, struct node_heap *heap,
					   u64 address, const struct node_stamp *stamp);

/* Its path, or another name. It may be empty. */
const char *node_source_file(const struct node_source *source);
/* The line of a character, or 0 if that is unknown. */
u32 node_source_line(const struct node_source *source, s64 offset);
