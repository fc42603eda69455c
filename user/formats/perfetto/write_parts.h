/* The parts of the Perfetto writer. Each struct starts as all zeroes but for its first member. */
#pragma once

#include <pftrace.pb-c.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/map.h"
#include "profile/profile.h"
#include "profile/trace_event.h"

/* Each sampler has a sequence of its own after this one, which has all else. */
#define MAIN_SEQUENCE 1
#define SAMPLER_SEQUENCE(sampler) (MAIN_SEQUENCE + 1 + (sampler))
#define SEQUENCE_BEGINS 1
#define SEQUENCE_NEEDS_IDS 2

/* Sets an optional number. */
#define SET_FIELD(message, field, value) ((message).has_##field = true, (message).field = (value))

/* The first failure sticks, so that writing needs no checks. */
struct packet_out {
	FILE *file;
	VEC(u8) buffer;
	int status;
};

void packet_write(struct packet_out *out, u32 sequence, Pftrace__Packet *packet);

/* Kernel events, gathered by CPU. */
struct bundles {
	struct packet_out *out;
	VEC(struct bundle) cpus;
	struct arena packed;
	VEC(Pftrace__Generic__Field) fields;
	VEC(Pftrace__Generic__Field *) field_pointers;
};

void bundles_add(struct bundles *bundles, const struct event *event);
void bundles_flush(struct bundles *bundles);
void bundles_free(struct bundles *bundles);

/* The stacks, frames, mappings and names that have been written. */
struct stack_ids {
	struct packet_out *out;
	struct intern written;
	VEC(u64) frames;
};

/* Gives the id of a stack in a sequence, and first writes all of it that is new there. */
u64 stack_ids_get(struct stack_ids *ids, u32 sequence, const struct profile *profile, u32 stack);
void stack_ids_free(struct stack_ids *ids);
