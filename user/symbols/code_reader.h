/* What naming needs to know about machine code. Each CPU's folder in unwind/ provides it. */
#pragma once

#include "base/util.h"

/* A stub is at most this long, and starts at a multiple of STUB_ALIGNMENT in its section. */
#define MAX_STUB_SIZE 32
#define STUB_ALIGNMENT 8

struct code {
	const u8 *bytes;
	size_t size;
	u64 address; /* where the first byte is linked */
};

/* One instruction, as far as following jumps goes. */
struct code_jump {
	u32 size;	 /* at least 1 */
	u64 target;	 /* 0 if it is no direct jump */
	bool is_always;	 /* it jumps without a condition */
	bool ends_block; /* it is any kind of jump, a return or a trap */
	bool is_marker;	 /* it only marks a place that an indirect jump may go to */
};

struct code_reader {
	/* The relocations that fill a stub's slot: two from a symbol, and one from a resolver. */
	u32 jump_slot, global_data, indirect;

	/*
	 * If the code starts with a stub, sets the address of the slot that it jumps through, and
	 * gives the length up to the end of the instruction that reads the slot. Otherwise gives 0.
	 */
	size_t (*read_stub)(struct code code, u64 *slot);
	/* If a section of stubs starts with a retpoline that they all share, gives its length. */
	size_t (*shared_stub_size)(struct code code);
	/* Reads the first instruction of the code, which is not empty. */
	struct code_jump (*read_jump)(struct code code);
	/* How many bytes at the start of the code can be shown to belong to one function. */
	size_t (*function_size)(struct code code);
};

/* What is left of the code after `size` bytes, if anything. */
static inline struct code code_after(struct code code, size_t size)
{
	size = MIN_OF(size, code.size);
	return (struct code){ code.bytes + size, code.size - size, code.address + size };
}
