/* Tells the user when a heap profile is empty or incomplete, and why. */
#pragma once

#include "capture/uprobes.h"

struct heap_doubts;

/* NULL if out of memory. It is silent unless allocations are sampled. */
struct heap_doubts *heap_doubts_new(const struct capture_options *options);
void heap_doubts_free(struct heap_doubts *doubts);

/* Takes each event of a target process. */
int heap_doubts_note(struct heap_doubts *doubts, const struct event *event,
		     struct ktally_error *err);
void heap_doubts_note_own_allocator(struct heap_doubts *doubts, u32 pid);

/* Once the running processes have been read. Fails if there is nothing at all to record. */
int heap_doubts_start(const struct heap_doubts *doubts, const struct uprobes *uprobes,
		      struct ktally_error *err);
void heap_doubts_finish(struct heap_doubts *doubts, const struct capture_stats *stats);
