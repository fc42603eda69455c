/* Reading V8's stack and heap. */
#pragma once

#include "bpf/runtimes/node/state.h"

#include "bpf/script_frames.h"

#include "bpf/runtimes/node/native.h"

#define ADDRESS_BITS 48

_Static_assert(sizeof(struct node_layout) <= LAYOUT_WORDS * 8, "raise LAYOUT_WORDS");

/* A field of the object that was read last. */
#define OBJECT(type, script, offset) FIELD(type, (script)->walker.object, offset)

static __always_inline const struct node_layout *node_layout(const struct script_scratch *script)
{
	return (const void *)script->layout.words;
}

static __always_inline bool may_be_address(__u64 word)
{
	return word - LOWEST_ADDRESS < 1ULL << ADDRESS_BITS;
}

static __always_inline bool may_be_object(__u64 word)
{
	return word % 8 == V8_TAG && may_be_address(word);
}

static __always_inline __u32 hint_slot(__u64 key, __u32 bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static __always_inline bool in_binary(const struct script_scratch *script, __u64 pc)
{
	return pc - script->bias - script->layout.code_start < node_layout(script)->text_size;
}

/* If `pc` is in a builtin, gives the same place in the binary, which has the names. Else 0. */
SUBPROGRAM(__u64, builtin_address, const struct script_scratch *, script, __u64, pc)
{
	const struct node_layout *layout;
	__u64 original;

	if (!script)
		return 0;
	layout = node_layout(script);
	original = script->bias + layout->builtins;
	if (pc - original < layout->builtins_size)
		return pc;
	if (pc - script->walker.own_builtins < layout->builtins_size)
		return pc - script->walker.own_builtins + original;
	if (pc - script->walker.shared_builtins < layout->builtins_size)
		return pc - script->walker.shared_builtins + original;
	return 0;
}

/* 0 if it cannot be read. */
static __always_inline __u64 heap_word(const struct script_context *context, bool current,
				       __u64 address)
{
	task_read(context->task, current, &context->script->walker.word, 8, address);
	return context->script->walker.word;
}

static __always_inline __u64 heap_field(const struct script_context *context, bool current,
					__u64 object, __u32 offset)
{
	return heap_word(context, current, object - V8_TAG + offset);
}

static __always_inline __u64 heap_item(const struct script_context *context, bool current,
				       __u64 array, __u32 index)
{
	return heap_field(context, current, array, V8_ARRAY_ITEMS + 8 * index);
}

static __always_inline __u64 stack_word_body(const struct script_context *context, bool current,
					     __u64 address)
{
	__u64 *word = &context->script->walker.word;

	if (!current)
		return heap_word(context, false, address);
	return unwind_read(&context->scratch->memory, address, word) ? *word : 0;
}

WALKER_FUNCTION(stack_word)

/*
 * Reads an object's first `size` bytes, and gives its type or 0. While the collector is at work, an
 * object that it has moved is still whole, but has its new address in place of its map.
 */
static __always_inline __u64 object_read(const struct script_context *context, bool current,
					 __u64 object, __u32 size)
{
	struct script_scratch *script = context->script;
	struct known_map *known;
	__u64 map;

	task_read(context->task, current, script->walker.object, bounded(size - 1, FIELD_REACH) + 1,
		  object - V8_TAG);
	map = *(const __u64 *)script->walker.object;
	if (!(map & V8_TAG))
		map = heap_word(context, current, map);
	known = &script->walker.maps[hint_slot(map, MAP_BITS)];
	if (known->map != map || known->seed != script->seed || !known->type) {
		known->map = map;
		known->seed = script->seed;
		known->type = (__u16)heap_field(context, current, map, V8_MAP_TYPE);
	}
	return known->type;
}
