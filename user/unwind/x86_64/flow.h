/*
 * Derives rules from machine code that has no CFI. It follows the frame forward along every path
 * from where functions start, and checks it against how they return (restore.h). Where two paths or
 * the two directions disagree, there is no rule. Starts as all zeroes.
 */
#pragma once

#include "unwind/x86_64/listing.h"

struct flow {
	struct listing listing; /* the code, which the caller adds */
	struct intern frames;	/* the distinct frames, which nodes share */
	VEC(u32) pending, after_calls;
	int status;
};

/* `builder` knows the code around, into which this code may jump. Gives 0 or -ENOMEM. */
int flow_solve(struct flow *flow, const struct table_builder *builder);

/* Adds the rules that were found. */
void flow_emit(const struct flow *flow, struct table_builder *builder);

/* The calls within [start, end) that are made with a frame pointer set up, and without. */
struct call_counts {
	u32 with_pointer, without;
};

struct call_counts flow_count_calls(const struct flow *flow, u32 start, u32 end);

/* Makes it empty, and ready for more code. */
void flow_reset(struct flow *flow);
void flow_free(struct flow *flow);
