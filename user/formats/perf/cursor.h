/*
 * Reads fields of either byte order from untrusted bytes. A read past the end returns zero and sets
 * `overrun`, so one check after a group of fields is enough.
 */
#pragma once

#include <string.h>

#include "base/util.h"

struct cursor {
	const u8 *at, *end;
	bool swap;
	bool overrun;
};

static inline struct cursor cursor_of(const u8 *data, size_t size, bool swap)
{
	return (struct cursor){ .at = data, .end = data + size, .swap = swap };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* Steps over `count` items and returns where they begin, or NULL if they are not all there. */
static inline const u8 *cursor_take(struct cursor *cursor, u64 count, size_t item_size)
{
	const u8 *start = cursor->at;
	u64 size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(cursor)) {
		cursor->at = cursor->end;
		cursor->overrun = true;
		return NULL;
	}
	cursor->at += size;
	return start;
}

static inline u64 load_u64(const u8 *data, bool swap)
{
	u64 value;

	memcpy(&value, data, sizeof(value));
	return swap ? __builtin_bswap64(value) : value;
}

static inline u64 cursor_u64(struct cursor *cursor)
{
	const u8 *data = cursor_take(cursor, 1, sizeof(u64));

	return data ? load_u64(data, cursor->swap) : 0;
}

static inline u32 cursor_u32(struct cursor *cursor)
{
	const u8 *data = cursor_take(cursor, 1, sizeof(u32));
	u32 value = 0;

	if (data)
		memcpy(&value, data, sizeof(value));
	return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline u16 cursor_u16(struct cursor *cursor)
{
	const u8 *data = cursor_take(cursor, 1, sizeof(u16));
	u16 value = 0;

	if (data)
		memcpy(&value, data, sizeof(value));
	return cursor->swap ? __builtin_bswap16(value) : value;
}

/* Returns a string, and steps over it and its NUL. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = strnlen((const char *)cursor->at, cursor_left(cursor));

	return (const char *)cursor_take(cursor, length + 1, 1) ?: "";
}

/* Steps over `size` bytes, and returns a cursor that covers just those. */
static inline struct cursor cursor_slice(struct cursor *cursor, u64 size)
{
	const u8 *start = cursor_take(cursor, size, 1);

	return cursor_of(start ?: cursor->end, start ? size : 0, cursor->swap);
}
