/* The framing of protobuf, for walking through a message that is too large to unpack at once. */
#pragma once

#include "base/util.h"

/* A tag and a varint. */
#define WIRE_HEADER_MAX 20

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/* A field takes header_size + body_size bytes. A varint is all header. */
struct wire_field {
	u32 number;
	enum wire_type type;
	size_t header_size;
	u64 body_size; /* as claimed: the caller checks that it is there */
};

/* Reads the start of a field: 0, -EAGAIN if `size` ends within it, or -EBADMSG. */
int wire_peek_field(const u8 *data, size_t size, struct wire_field *field);
