/* What was copied of a process's memory when it was sampled, as a step function reads it. */
#pragma once

#include <linux/types.h>
#include <string.h>

#include "base/util.h"

#define MAX_MEMORY_PIECES 8

struct memory_piece {
	const u8 *bytes;
	u64 address;
	size_t size;
};

struct unwind_memory {
	struct memory_piece pieces[MAX_MEMORY_PIECES];
	u32 count;
};

/* False if no piece holds the word. */
static inline bool unwind_read(const struct unwind_memory *memory, __u64 address, __u64 *word)
{
	for (u32 i = 0; i < memory->count; i++) {
		const struct memory_piece *piece = &memory->pieces[i];
		u64 offset = address - piece->address;

		if (offset < piece->size && piece->size - offset >= sizeof(*word)) {
			memcpy(word, piece->bytes + offset, sizeof(*word));
			return true;
		}
	}
	return false;
}

#define unwind_read_rare unwind_read
