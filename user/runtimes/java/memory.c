#include "runtimes/java/memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"

struct java_memory *java_memory_new(struct java_reader reader, u32 max_reads)
{
	struct java_memory *memory = malloc(sizeof(*memory));

	if (!memory)
		return NULL;
	memory->reader = reader;
	memory->failed = false;
	memory->reads_left = max_reads;
	java_memory_forget(memory);
	return memory;
}

void java_memory_forget(struct java_memory *memory)
{
	/* No block starts at an odd address. */
	memset(memory->starts, 0xff, sizeof(memory->starts));
}

static const u8 *block_at(struct java_memory *memory, u64 start)
{
	size_t slot = cache_slot(start, JAVA_BLOCK_BITS);

	if (memory->starts[slot] != start) {
		if (!memory->reads_left)
			return NULL;
		memory->reads_left--;
		memory->starts[slot] = UINT64_MAX;
		if (!memory->reader.read(memory->reader.context, start, memory->blocks[slot],
					 JAVA_BLOCK_SIZE))
			return NULL;
		memory->starts[slot] = start;
	}
	return memory->blocks[slot];
}

bool java_read(struct java_memory *memory, u64 address, void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t inset = (address + done) % JAVA_BLOCK_SIZE;
		size_t part = MIN_OF(size - done, JAVA_BLOCK_SIZE - inset);
		const u8 *block = block_at(memory, address + done - inset);

		if (!block) {
			memset(buffer, 0, size);
			memory->failed = true;
			return false;
		}
		memcpy((u8 *)buffer + done, block + inset, part);
		done += part;
	}
	return true;
}

u64 java_number(struct java_memory *memory, u64 address, size_t width)
{
	u64 value = 0;

	java_read(memory, address, &value, MIN_OF(width, sizeof(value)));
	return value;
}

void java_string(struct java_memory *memory, u64 address, char *text, size_t room)
{
	size_t done = 0;

	/* One block at a time, because the memory may end soon after the string does. */
	while (address && done < room - 1) {
		size_t part = MIN_OF(room - 1 - done,
				     JAVA_BLOCK_SIZE - (address + done) % JAVA_BLOCK_SIZE);

		java_read(memory, address + done, text + done, part);
		if (memchr(text + done, '\0', part))
			return;
		done += part;
	}
	text[done] = '\0';
}
