/*
 * Derives rules from machine code that has no CFI, by following the stack's depth along every
 * path: forward from where functions start, and backward from where they return. Where paths or
 * directions disagree there is no rule. Starts as all zeroes.
 */
#pragma once

#include "unwind/builder.h"

struct flow {
	VEC(struct flow_node) nodes; /* the instructions, by offset */
	VEC(u32) pending, after_calls;
	int status;
};

/* Takes the code at the file offsets [start, end), beyond all that came before. */
void flow_add_code(struct flow *flow, const u8 *code, u32 start, u32 end);

/* `builder` knows the code around, into which this code may jump. */
void flow_solve(struct flow *flow, const struct table_builder *builder);

/* Adds the rules that were found within [start, end). */
void flow_emit(const struct flow *flow, u32 start, u32 end, struct table_builder *builder);

/* Whether the code within [start, end) makes nearly all its calls with a frame pointer set up. */
bool flow_keeps_frame_pointers(const struct flow *flow, u32 start, u32 end);

/* The offset up to which code has been taken. */
u32 flow_end(const struct flow *flow);

void flow_free(struct flow *flow);
