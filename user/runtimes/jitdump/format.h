/* The layout of a jitdump file: a header, and then records. Its byte order is the writer's. */
#pragma once

#include <string.h>

#include "base/util.h"

#define JITDUMP_MAGIC 0x4a695444
/* Times are in the CPU's own ticks, as perf asks for when it records Intel PT. */
#define JITDUMP_ARCH_TIMESTAMP 1

/* Offsets of the fields that are read, and the size of each fixed part. */
enum {
	HEADER_VERSION = 4,
	HEADER_OWN_SIZE = 8,
	HEADER_PADDING = 16,
	HEADER_FLAGS = 32,
	HEADER_SIZE = 40,

	RECORD_TYPE = 0,
	RECORD_OWN_SIZE = 4,
	RECORD_TIME = 8,
	RECORD_SIZE = 16,

	/* It is followed by the name, and then by the code. */
	LOAD_ADDRESS = 32,
	LOAD_CODE_SIZE = 40,
	LOAD_INDEX = 48,
	LOAD_SIZE = 56,

	MOVE_OLD_ADDRESS = 32,
	MOVE_NEW_ADDRESS = 40,
	MOVE_CODE_SIZE = 48,
	MOVE_INDEX = 56,
	MOVE_SIZE = 64,

	/* It comes before its code's record, and is followed by rows. */
	LINES_ADDRESS = 16,
	LINES_COUNT = 24,
	LINES_SIZE = 32,

	/* It is followed by the name of its file. */
	ROW_ADDRESS = 0,
	ROW_LINE = 8,
	ROW_SIZE = 16,
};

enum record_type {
	TYPE_LOAD = 0,
	TYPE_MOVE = 1,
	TYPE_LINES = 2,
};

static inline u32 field_u32(const u8 *field, bool swapped)
{
	u32 value;

	memcpy(&value, field, sizeof(value));
	return swapped ? __builtin_bswap32(value) : value;
}

static inline u64 field_u64(const u8 *field, bool swapped)
{
	u64 value;

	memcpy(&value, field, sizeof(value));
	return swapped ? __builtin_bswap64(value) : value;
}
