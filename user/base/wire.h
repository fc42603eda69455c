/*
 * Single protobuf fields: for a message that is too large to unpack at once, and for small ones
 * that are written by the million.
 */
#pragma once

#include "base/util.h"

/* The longest header: a tag and a varint, of up to ten bytes each. */
#define WIRE_HEADER_MAX 20

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/*
 * A field takes header_size + body_size bytes. The value of a varint counts as part of the header.
 */
struct wire_field {
	u32 number;
	enum wire_type type;
	size_t header_size;
	u64 body_size; /* as the header claims; the caller must check that the bytes exist */
};

/* Reads a field's header. Returns 0, -EAGAIN if `size` ends within the header, or -EBADMSG. */
int wire_peek_field(const u8 *data, size_t size, struct wire_field *field);

/*
 * Each of these writes at `at`, where the caller has made room, and gives the end of what it wrote.
 * A field takes at most WIRE_HEADER_MAX bytes, besides its body.
 */
static inline u8 *wire_put_varint(u8 *at, u64 value)
{
	for (; value > 0x7f; value >>= 7)
		*at++ = (u8)(value | 0x80);
	*at++ = (u8)value;
	return at;
}

/* Leaves out a 0, which is every field's default. */
static inline u8 *wire_put_number(u8 *at, u32 field, u64 value)
{
	return value ? wire_put_varint(wire_put_varint(at, field << 3 | WIRE_VARINT), value) : at;
}

/* Begins a field whose body follows. */
static inline u8 *wire_open(u8 *at, u32 field)
{
	return wire_put_varint(at, field << 3 | WIRE_BYTES) + 1;
}

/* Puts the size before the body that lies between these two, which may move it. */
u8 *wire_close(u8 *body, u8 *end);
