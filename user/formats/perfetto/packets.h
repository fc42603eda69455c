/*
 * Reads a trace's packets one at a time. A compressed packet is replaced by the packets inside it.
 */
#pragma once

#include "base/input.h"
#include "formats/perfetto/reading.h"

struct packets {
	struct reading *reading;
	struct input *input;
	u64 offset;	    /* of the current packet, or of the compressed one that holds it */
	struct arena arena; /* what has been unpacked of it */
	bool too_large;
	VEC(u8) inflated;
	size_t inflated_at;
};

void packets_free(struct packets *packets);

/*
 * Returns NULL at the end or after a failure. The packet and its payloads are valid until the next
 * call.
 */
const Pfread__Packet *packets_next(struct packets *packets);

/*
 * Unpacks a payload of the current packet. Returns NULL after a failure, whose message names
 * `what`.
 */
const void *packets_unpack(struct packets *packets, const ProtobufCMessageDescriptor *type,
			   ProtobufCBinaryData bytes, const char *what);
