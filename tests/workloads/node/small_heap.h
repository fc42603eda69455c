/*
 * A small heap as Node.js 26 lays it out, at address 0. It has the function outer() on line 2 of
 * /a.js, with code of each tier, and inner() on line 4, which TurboFan has inlined at line 3.
 */
#pragma once

#include <string.h>

#include "runtimes/node/heap.h"

enum {
	TEXT = 40,
	JOINED = 41,
	ARRAY = 205,
	SHARED,
	SCRIPT,
	SCOPE,
	BYTECODE,
	CODE,
	STREAM
};

static const struct node_layout small_layout = {
	.bytecode_sizes = 8,
	.bytecode_count = 5,
	.major = 26,
	.types = { SHARED, SCRIPT, SCOPE, BYTECODE, CODE, STREAM },
	.sparkplug_kind = 11,
	.shared = { 24, 40, 60 },
	.bytecode = { 24, 64 },
	.code = { 8, 16, 52, 56 },
	.deopt = { 3, 6, 7, 8, true },
	.scope_has_header = true,
	.position_flag_bits = 2,
};

struct small_heap {
	struct node_reference references[4]; /* Ignition, Sparkplug, Maglev and TurboFan */
	u64 words[320];
	u64 used;
};

#define INTEGER(value) ((u64)(value) << V8_INTEGER_SHIFT)
#define ADD(heap, type, ...)                                                                       \
	small_add(heap, type, (const u64[]){ __VA_ARGS__ }, sizeof((const u64[]){ __VA_ARGS__ }))
#define ADD_BYTES(heap, type, text) small_add_bytes(heap, type, text, sizeof(text) - 1)

/* Each object comes after a map of its own. */
static inline u64 small_add(struct small_heap *heap, u32 type, const void *fields, size_t size)
{
	u64 *map = &heap->words[heap->used];

	map[1] = (u64)type << 32;
	map[2] = 8 * heap->used + V8_TAG;
	memcpy(map + 3, fields, size);
	heap->used += 3 + (size + 7) / 8;
	return map[2] + 16;
}

static inline u64 small_add_bytes(struct small_heap *heap, u32 type, const char *bytes, size_t size)
{
	u64 object = ADD(heap, type, INTEGER(size));

	memcpy(&heap->words[heap->used], bytes, size);
	heap->used += (size + 7) / 8;
	return object;
}

static inline u64 small_add_function(struct small_heap *heap, u64 name, u32 start, u64 data,
				     u64 script)
{
	u64 scope = ADD(heap, SCOPE, 0x7000, 0, 0, INTEGER(start), 0, name, 0, 0);

	return ADD(heap, SHARED, data, 0, scope, 0, script, 0, INTEGER(start));
}

static inline void small_heap_make(struct small_heap *heap)
{
	static const u8 sizes[] = { 1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 5 };
	u64 first, second, script, table, bytecode, code, outer, inner, literals, deopt, calls;

	*heap = (struct small_heap){ .used = 4 };
	memcpy(&heap->words[1], sizes, sizeof(sizes));
	/* The lines start at 0, 3, 6 and 9. */
	first = ADD_BYTES(heap, TEXT, "a\r\nbb\n");
	second = ADD_BYTES(heap, TEXT, "cc\rddd");
	first = ADD(heap, JOINED, INTEGER(12), first, second);
	second = ADD_BYTES(heap, TEXT, "file:///%61.js");
	script = ADD(heap, SCRIPT, first, second, 0, 0, 0, INTEGER(2), 0, INTEGER(77));
	/* Two bytecodes, at the offsets 3 and 6 of the source. */
	table = ADD_BYTES(heap, ARRAY, "\x04\x10\x08\x0c");
	bytecode = ADD(heap, BYTECODE, INTEGER(4), 0, table, 0, 0, 0, 0, 0x00040004);
	table = ADD_BYTES(heap, ARRAY, "\x10\x08\x08");
	code = ADD(heap, CODE, bytecode, table, 0, 0, 0, INTEGER(11), 32);
	outer = small_add_function(heap, ADD_BYTES(heap, TEXT, "outer"), 3, code, script);
	inner = small_add_function(heap, ADD_BYTES(heap, TEXT, "inner"), 9, bytecode, script);
	for (u32 i = 0; i < 4; i++)
		heap->references[i] = (struct node_reference){
			outer, 0, 5, MIN_OF(i, NODE_OPTIMISED), { 77, 3, 12, 1 }
		};

	literals = ADD(heap, ARRAY, INTEGER(2), inner | 2, outer | 2);
	first = ADD_BYTES(heap, ARRAY, "\x0e\0\2\2\1\4\2\0\0");
	second = ADD(heap, ARRAY, INTEGER(16), 7 << 1, 0);
	/* One call returns to offset 24, or else to the exit at 60. */
	deopt = ADD(heap, ARRAY, INTEGER(15), first, 0, 0, literals, 0, 0, INTEGER(5), 0, second,
		    INTEGER(60), 0, INTEGER(1), 0, 0, INTEGER(24));
	calls = ADD_BYTES(heap, ARRAY, "\0\0\0\0\1\0\0\0\x91\0\0\0\0\0\0\0\x18\1\x3d\0") + 15;
	table = ADD_BYTES(heap, ARRAY, "");
	heap->references[2].code =
		ADD(heap, CODE, deopt, table, 0, 0, calls - 64, INTEGER(12), INTEGER(20) | 64);
	/* From offset 16 on, it is at offset 9 of the source, in the first inlining. */
	table = ADD_BYTES(heap, ARRAY, "\x44\xa8\x80\x80\x80\x10");
	heap->references[3].code = ADD(heap, CODE, deopt, table, 0, 0, 0, INTEGER(13), 64);
}
