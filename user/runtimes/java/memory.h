/* Reads a JVM's memory in blocks, since the fields that naming needs lie close together. */
#pragma once

#include "base/util.h"

#define JAVA_BLOCK_SIZE 1024 /* divides a page, so a block is readable whole or not at all */
#define JAVA_BLOCK_BITS 6

struct java_reader {
	bool (*read)(const void *context, u64 address, void *buffer, size_t size);
	const void *context;
};

struct java_memory {
	struct java_reader reader;
	bool failed;	/* some read has failed, and has given zeroes */
	u32 reads_left; /* so that no shape of memory can hold ktally up for long */
	u64 starts[1 << JAVA_BLOCK_BITS];
	u8 blocks[1 << JAVA_BLOCK_BITS][JAVA_BLOCK_SIZE];
};

/* It fails after `max_reads` blocks. Release it with free(). */
struct java_memory *java_memory_new(struct java_reader reader, u32 max_reads);
/* Makes the next reads see the process as it is now. */
void java_memory_forget(struct java_memory *memory);

bool java_read(struct java_memory *memory, u64 address, void *buffer, size_t size);
/* An unsigned number of 1 to 8 bytes. */
u64 java_number(struct java_memory *memory, u64 address, size_t width);
/* A C string, cut to fit. The address 0 gives an empty one. */
void java_string(struct java_memory *memory, u64 address, char *text, size_t room);

static inline u64 java_word(struct java_memory *memory, u64 address)
{
	return java_number(memory, address, sizeof(u64));
}
