/* Writes the packets of a Perfetto trace. */
#pragma once

#include <pftrace.pb-c.h>
#include <stdio.h>

#include "base/vec.h"

/* Each sampler has a sequence of its own. Everything else goes into the main one. */
#define MAIN_SEQUENCE 1
#define SAMPLER_SEQUENCE(sampler) (MAIN_SEQUENCE + 1 + (sampler))
#define SEQUENCE_BEGINS 1
#define SEQUENCE_NEEDS_IDS 2

/* Sets an optional number. */
#define SET_FIELD(message, field, value) ((message).has_##field = true, (message).field = (value))

/* Set `file` and zero the rest. `status` keeps the first failure, so writes need no checks. */
struct packet_out {
	FILE *file;
	VEC(u8) buffer;
	int status;
};

void packet_write(struct packet_out *out, u32 sequence, Pftrace__Packet *packet);
