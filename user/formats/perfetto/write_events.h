/* Writes trace events as Perfetto's bundles. */
#pragma once

#include "base/arena.h"
#include "formats/perfetto/write_packet.h"
#include "profile/event.h"
#include "profile/trace_event.h"

/* Kernel events, gathered by CPU. Set `out` and zero the rest. */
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
