/*
 * The memory of a tiny JVM, for the unit tests and the fuzzer. Cart.price() is compiled, and has
 * Cart.tax() inlined. The image is at address 0, so its pointers are offsets.
 */
#pragma once

#include <string.h>

#include "runtimes/java/fetch.h"
#include "runtimes/java/methods.h"
#include "unwind/x86_64/cpu.h"

#define AT(field) offsetof(struct java_image, field)
#define IMAGE_COMPILE_ID 77

struct image_symbol {
	u16 hash, uses, length;
	char body[26];
};

struct image_method {
	u64 const_method; /* points to the rest */
	u64 pool;
	u16 code_size, name_index, flags, unused;
	u8 code[8], lines[8];
};

struct java_image {
	u64 null;
	struct image_symbol symbols[4];
	u64 class_name;
	struct image_pool {
		u64 class, tags;
		u32 length, file_index;
		u64 slots[4];
	} pool;
	u8 tags[8];
	struct image_method price, tax;
	u64 used;
	struct image_blob {
		u64 name, method;
		u32 compile_id, code_at, stubs_at, points_at, points_end, scopes_at, metadata_at;
		u8 code[64];
		u32 points[4][4];
		u8 scopes[16];
		u64 metadata[2];
	} blob;
} __attribute__((aligned(JAVA_BLOCK_SIZE)));

#define IN_BLOB(field) offsetof(struct image_blob, field)

static inline struct java_image java_image_new(void)
{
	struct java_image image = {
		.symbols = { { 1, 1, 13, "com/shop/Cart" },
			     { 2, 1, 5, "price" },
			     { 3, 1, 3, "tax" },
			     { 4, 1, 9, "Cart.java" } },
		.class_name = AT(symbols[0]),
		.pool = { AT(class_name),
			  AT(tags),
			  4,
			  3,
			  { 0, AT(symbols[1]), AT(symbols[2]), AT(symbols[3]) } },
		.tags = { 4, [5] = 1, 1, 1 },
		/* Line 10 from bytecode 0, and line 12 from bytecode 4. */
		.price = { AT(price.pool), AT(pool), 8, 1, JAVA_HAS_LINES,
			   .lines = { 255, 0, 20, 34 } },
		/* Line 30, and line 31 from bytecode 2. Bytecode 5 is a backward goto. */
		.tax = { AT(tax.pool), AT(pool), 8, 2, JAVA_HAS_LINES, .code = { [5] = 167, 0xff },
			 .lines = { 255, 0, 60, 17 } },
		.used = 1,
		.blob = { 0, AT(price), IMAGE_COMPILE_ID, IN_BLOB(code), IN_BLOB(points),
			  IN_BLOB(points), IN_BLOB(scopes), IN_BLOB(scopes), IN_BLOB(metadata),
			  .points = { { 8, 1 }, { 16, 7 }, { 24, 7 }, { 48, 10 } },
			  /* price at 0; price at 4; tax at 2 and at 5, both within the second. */
			  .scopes = { 0, 0, 1, 1, 0, 1, 5, 4, 2, 3, 4, 2, 6 },
			  .metadata = { AT(price), AT(tax) } },
	};

	/* Nothing but nop, and a jump from 50 back to 32. */
	memset(image.blob.code, 0x90, sizeof(image.blob.code));
	image.blob.code[50] = 0xeb;
	image.blob.code[51] = (u8)(32 - 52);
	return image;
}

static inline struct java_vm java_image_vm(void)
{
	return (struct java_vm){
		.process = {
			.symbol_mask = ~UINT64_C(0xffff0000),
			.major = 17,
			.block_size = 8,
			.blob = { .method = IN_BLOB(method), .compile_id = IN_BLOB(compile_id),
				  .code = { IN_BLOB(code_at), 4 }, .stubs = IN_BLOB(stubs_at) },
			.method = { .code_size = 8, .name_index = 10, .flags = 12, .header_size = 16,
				    .pool_size = offsetof(struct image_pool, slots) },
		},
		.cpu = &x86_64_cpu,
		.pc_table.offset = { IN_BLOB(points_at), 4 },
		.pc_table_end.offset = { IN_BLOB(points_end), 4 },
		.scopes.offset = { IN_BLOB(scopes_at), 4 },
		.metadata.offset = { IN_BLOB(metadata_at), 4 },
		.pool_tags = offsetof(struct image_pool, tags),
		.pool_length = offsetof(struct image_pool, length),
		.file_index = offsetof(struct image_pool, file_index),
		.file_index_in_pool = true,
		.symbol_length = offsetof(struct image_symbol, length),
		.symbol_body = offsetof(struct image_symbol, body),
	};
}

/* The image repeats all through memory, so that no damaged pointer ends a read early. */
static inline bool java_image_read(const void *image, UNUSED u64 address, void *buffer, size_t size)
{
	memcpy(buffer, image, size);
	return true;
}

_Static_assert(sizeof(struct java_image) == JAVA_BLOCK_SIZE, "each read takes the whole image");

static inline struct java_reference java_image_compiled(u64 offset)
{
	return (struct java_reference){ JAVA_COMPILED, IMAGE_COMPILE_ID, AT(blob),
					AT(blob.code) + offset, .owner = AT(price) };
}
