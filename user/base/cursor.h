/* Reads DWARF's numbers. Past the end it gives zeroes and sets `failed`. */
#pragma once

#include <string.h>

#include "base/util.h"

struct cursor {
	const u8 *at, *end;
	bool failed;
};

static inline bool cursor_done(const struct cursor *cursor)
{
	return cursor->at == cursor->end;
}

/* Splits off the next `size` bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, u64 size)
{
	const u8 *start = cursor->at;

	if (size > (u64)(cursor->end - start)) {
		*cursor = (struct cursor){ cursor->end, cursor->end, true };
		return *cursor;
	}
	cursor->at += size;
	return (struct cursor){ start, cursor->at, false };
}

/* A little-endian number of 1 to 8 bytes. */
static inline u64 cursor_unsigned(struct cursor *cursor, u32 size)
{
	struct cursor bytes = cursor_take(cursor, size);
	u64 value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return value;
}

static inline s64 cursor_signed(struct cursor *cursor, u32 size)
{
	u32 spare = 64 - 8 * size;

	return (s64)(cursor_unsigned(cursor, size) << spare) >> spare;
}

static inline u8 cursor_byte(struct cursor *cursor)
{
	if (!cursor_done(cursor))
		return *cursor->at++;
	cursor->failed = true;
	return 0;
}

static inline u64 cursor_leb128(struct cursor *cursor, bool is_signed)
{
	u64 value = 0;

	for (u32 shift = 0; shift < 64; shift += 7) {
		u8 byte = cursor_byte(cursor);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && byte & 0x40 && shift < 57)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor->failed = true;
	return 0;
}

static inline u64 cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline s64 cursor_sleb(struct cursor *cursor)
{
	return (s64)cursor_leb128(cursor, true);
}
