/* A growing buffer of fields in this machine's byte order. Starts as all zeroes. */
#pragma once

#include <string.h>

#include "base/vec.h"

struct bytes {
	VEC(u8) data;
	bool failed; /* memory ran out; check once at the end */
};

/* With `data` NULL, appends zeroes. */
static inline void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
	if (vec_reserve(&bytes->data, size)) {
		bytes->failed = true;
		return;
	}
	if (data)
		memcpy(bytes->data.items + bytes->data.count, data, size);
	else
		memset(bytes->data.items + bytes->data.count, 0, size);
	bytes->data.count += size;
}

static inline void bytes_u16(struct bytes *bytes, u16 value)
{
	bytes_put(bytes, &value, sizeof(value));
}

static inline void bytes_u32(struct bytes *bytes, u32 value)
{
	bytes_put(bytes, &value, sizeof(value));
}

static inline void bytes_u64(struct bytes *bytes, u64 value)
{
	bytes_put(bytes, &value, sizeof(value));
}

/* Appends at most `limit` bytes of text, and pads them with NULs to a multiple of 8. */
static inline void bytes_text(struct bytes *bytes, const char *text, size_t limit)
{
	size_t size = text ? strnlen(text, limit) : 0;

	bytes_put(bytes, text, size);
	bytes_put(bytes, NULL, 8 - size % 8);
}
