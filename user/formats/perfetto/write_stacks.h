/* Writes a profile's stacks as Perfetto's interned data. */
#pragma once

#include "analysis/views.h"
#include "base/intern.h"
#include "formats/perfetto/write_packet.h"

/* The stacks, frames, mappings and names that have been written. Set the first two members. */
struct stack_ids {
	struct packet_out *out;
	enum frame_view view;
	struct views *views;
	struct intern written;
	VEC(u64) frames;
};

/* Call this when the profile has got new stacks, before asking for their ids. */
void stack_ids_update(struct stack_ids *ids, const struct profile *profile);
/* Returns the id of a stack in a sequence. Any part of it that is new there is written first. */
u64 stack_ids_get(struct stack_ids *ids, u32 sequence, const struct profile *profile, u32 stack);
void stack_ids_free(struct stack_ids *ids);
