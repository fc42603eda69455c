/* Gives JavaScript's functions their ids, and tells user space where to read the names. */
#pragma once

#include "bpf/runtimes/node/objects.h"

/* The slots of a function's frame. */
#define FRAME_CLOSURE (-16)
#define FRAME_BYTECODE (-32)
#define FRAME_BYTECODE_OFFSET (-40)

static __always_inline __u32 position_at(__u64 offset)
{
	return offset < (1 << SCRIPT_POSITION_BITS) - 1 ? offset + 1 : 0;
}

/* Makes it the walker's script. False if it is none, or is WebAssembly. */
static __always_inline bool script_read(const struct script_context *context, bool current,
					__u64 owner)
{
	struct script_scratch *script = context->script;
	__u64 object = owner;

	/* In Node.js 20, a debugger puts an object of its own in between. */
	for (int i = 0; i < 2; i++) {
		if (object_read(context, current, object, V8_SCRIPT_ID + 8) ==
		    node_layout(script)->types.script) {
			if (OBJECT(__u32, script, V8_SCRIPT_KIND + 4) == V8_WASM_SCRIPT)
				return false;
			script->walker.script = owner;
			script->walker.script_id = OBJECT(__u32, script, V8_SCRIPT_ID + 4);
			script->walker.source = OBJECT(__u64, script, V8_SCRIPT_SOURCE);
			return true;
		}
		object = OBJECT(__u64, script, V8_DEBUG_SCRIPT);
	}
	return false;
}

/* Makes the walker's reference one to a function. False if it is not written in JavaScript. */
static __always_inline __u64 shared_read_body(const struct script_context *context, bool current,
					      __u64 shared)
{
	struct script_scratch *script = context->script;
	const struct node_layout *layout = node_layout(script);
	struct node_reference *reference = &script->walker.reference;
	__u64 owner;

	*reference = (struct node_reference){ shared, .stamp.thread = context->scratch->key.tid };
	if (object_read(context, current, shared, layout->shared.number + 4) !=
	    layout->types.shared)
		return false;
	reference->stamp.number = OBJECT(__u32, script, layout->shared.number);
	script->walker.function_data = OBJECT(__u64, script, V8_SHARED_DATA);
	owner = OBJECT(__u64, script, layout->shared.script);
	if (owner != script->walker.script && !script_read(context, current, owner))
		return false;
	reference->stamp.script_id = script->walker.script_id;
	return true;
}

WALKER_FUNCTION(shared_read)

/* The same for the function whose frame is at the cursor's frame pointer. */
static __always_inline bool frame_function_read(const struct script_context *context, bool current)
{
	__u64 closure = stack_word(context, current, cursor_fp(context->script) + FRAME_CLOSURE);

	return shared_read(context, current,
			   heap_field(context, current, closure,
				      node_layout(context->script)->closure_shared));
}

/* The shared object of the walker's optimised code. */
static __always_inline __u64 optimised_shared(const struct script_context *context, bool current)
{
	const struct node_layout *layout = node_layout(context->script);
	__u64 shared = heap_item(context, current, context->script->walker.code.deopt,
				 layout->deopt.shared);

	return layout->deopt.wraps_shared ? heap_field(context, current, shared, V8_WRAPPER_SHARED)
					  : shared;
}

/* Sends the walker's reference. Gives the id, or 0. */
static __always_inline __u64 reference_send_body(const struct script_context *context, bool current,
						 __u64 id)
{
	struct script_scratch *script = context->script;

	script->walker.reference.stamp.source_length =
		heap_field(context, current, script->walker.source, V8_STRING_LENGTH - 4) >> 32;
	*(struct node_reference *)script->code_body = script->walker.reference;
	return code_send(script, id, sizeof(struct node_reference));
}

WALKER_FUNCTION(reference_send)

/*
 * Adds a frame of the function that was read last. `detail` is whatever else changes what user
 * space would read. Gives 1 if there is no room.
 */
static __always_inline int function_add(const struct script_context *context, bool current,
					enum node_reference_kind kind, __u64 detail, __u32 position)
{
	struct script_scratch *script = context->script;
	struct node_reference *reference = &script->walker.reference;
	__u64 id = hash_add(script->seed + reference->stamp.thread, reference->shared + kind);

	id = hash_add(id, (__u64)reference->stamp.script_id << 32 | reference->stamp.number);
	id = hash_add(id, detail) | 1;
	reference->kind = kind;
	return script_add(script,
			  code_is_sent(script, id) ? id : reference_send(context, current, id),
			  position);
}

/* Adds the cursor's frame, if Ignition is running it. Otherwise it has no position. */
static __always_inline __u64 interpreted_add_body(const struct script_context *context,
						  bool current, __u64 may_be_interpreted)
{
	struct script_scratch *script = context->script;
	const struct node_layout *layout = node_layout(script);
	__u64 bytecode = stack_word(context, current, cursor_fp(script) + FRAME_BYTECODE);
	__u64 offset = stack_word(context, current, cursor_fp(script) + FRAME_BYTECODE_OFFSET);
	__u64 first = layout->bytecode.start - V8_TAG, length;

	if (!may_be_interpreted || (__u32)offset ||
	    object_read(context, current, bytecode, layout->bytecode.positions + 8) !=
		    layout->types.bytecode)
		return function_add(context, current, NODE_BYTECODE, 0, 0);
	length = OBJECT(__u32, script, V8_ARRAY_LENGTH + 4);
	offset = (offset >> V8_INTEGER_SHIFT) - first;
	/* The frame is brought up to date only for a call. */
	if (script->walker.leaf_bytecode == bytecode && script->walker.leaf_offset - first < length)
		offset = script->walker.leaf_offset - first;
	/* V8 may make the table of positions only when it first needs one. */
	return function_add(context, current, NODE_BYTECODE,
			    OBJECT(__u64, script, layout->bytecode.positions),
			    offset < length ? position_at(offset) : 0);
}

WALKER_FUNCTION(interpreted_add)

/* Adds a frame of the walker's optimised code, which knows its own function. */
static __always_inline __u64 optimised_add_body(const struct script_context *context, bool current,
						__u64 position)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	__u64 serial =
		heap_item(context, current, walker->code.deopt, node_layout(script)->deopt.serial);
	__u64 id = hash_add(script->seed + context->scratch->key.tid, walker->code.object);

	id = hash_add(hash_add(id, walker->code.deopt), serial) | 1;
	if (code_is_sent(script, id))
		return script_add(script, id, position);
	if (!shared_read(context, current, optimised_shared(context, current)))
		return script_add(script, 0, 0);
	walker->reference.kind = NODE_OPTIMISED;
	walker->reference.code = walker->code.object;
	walker->reference.serial = serial >> V8_INTEGER_SHIFT;
	return script_add(script, reference_send(context, current, id), position);
}

WALKER_FUNCTION(optimised_add)
