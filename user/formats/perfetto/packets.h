/* A trace's packets, one at a time, with those inside compressed ones in their place. */
#pragma once

#include "formats/perfetto/reading.h"

struct packets {
	struct reading *reading;
	struct input *input;
	u64 offset;	    /* of the packet at hand, or of the compressed one that holds it */
	struct arena arena; /* what has been unpacked of it */
	bool too_large;
	VEC(u8) inflated;
	size_t inflated_at;
};

void packets_free(struct packets *packets);

/* NULL at the end or after a failure. Valid, as its payloads are, until the next call. */
const Pfread__Packet *packets_next(struct packets *packets);

/* Unpacks a payload of the packet at hand. NULL after a failure, whose message names `what`. */
const void *packets_unpack(struct packets *packets, const ProtobufCMessageDescriptor *type,
			   ProtobufCBinaryData bytes, const char *what);
