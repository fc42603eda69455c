/* The heap's types of a profile: what each stack has allocated, and what of that is in use. */
#pragma once

#include "builder/columns.h"
#include "builder/options.h"

struct heap;

/* `options` and `tracker` must outlive it. NULL if out of memory. */
struct heap *heap_new(const struct builder_options *options, const struct tracker *tracker,
		      u64 start_time);
void heap_free(struct heap *heap);

/* Takes an allocation, with its stack and labels in the profile that is being built. */
int heap_add_sample(struct heap *heap, const struct event *event, u32 stack, u32 labels,
		    struct ktally_error *err);
/* Takes any other event, after the tracker has. */
void heap_apply(struct heap *heap, const struct event *event);

/* Adds the values up to `time` to that profile, with the blocks from earlier profiles. */
int heap_fill(struct heap *heap, struct columns *columns, u64 time, struct profile *profile,
	      struct ktally_error *err);
/*
 * Keeps the stacks of the blocks in use for the next profile. Name them first: by then their code
 * may be gone.
 */
int heap_carry_over(struct heap *heap, const struct profile *profile, u64 time,
		    struct ktally_error *err);
