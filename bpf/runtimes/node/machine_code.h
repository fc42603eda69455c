/*
 * Finds the compiled code that holds an address. A function cannot tell, because its frames may run
 * older code, or code that was made for one of its loops. So this looks back for the code's header.
 */
#pragma once

#include "bpf/runtimes/node/objects.h"

#define CODE_ALIGNMENT 32
#define MAX_CODE_SIZE (1 << 20)
#define CODE_OBJECT_BYTES 64
#define HINT_SHIFT 6

/* Whether machine code starts at `start`. If so, `found` says whether it holds the walker's pc. */
static __always_inline __u64 code_read_body(const struct script_context *context, bool current,
					    __u64 start)
{
	struct script_scratch *script = context->script;
	const struct node_layout *layout = node_layout(script);
	struct node_code *code = &script->walker.code;
	__u32 tier;

	if (object_read(context, current, start - layout->stream_start + V8_TAG,
			V8_STREAM_CODE + 8) != layout->types.stream)
		return false;
	code->object = OBJECT(__u64, script, V8_STREAM_CODE);
	task_read(context->task, current, script->walker.object, CODE_OBJECT_BYTES,
		  code->object - V8_TAG);
	if (OBJECT(__u64, script, V8_CODE_START) != start)
		return false;
	tier = (OBJECT(__u8, script, layout->code.kind) & V8_CODE_KIND_MASK) -
	       layout->sparkplug_kind;
	code->tier = tier < NODE_OTHER_CODE ? tier : NODE_OTHER_CODE;
	code->start = start;
	code->deopt = OBJECT(__u64, script, layout->code.data);
	code->size = OBJECT(__u32, script, layout->code.size);
	script->walker.found = script->walker.pc - start < code->size;
	return true;
}

WALKER_FUNCTION(code_read)

/*
 * Looks down from `code.start` for what may be a header, and gives the address after it. Gives
 * 0 at the start of the block.
 */
SUBPROGRAM(__u64, header_candidate, struct script_scratch *, script)
{
	struct walker_state *walker;

	if (!script)
		return 0;
	walker = &script->walker;
#pragma nounroll
	for (int i = 0; i < BLOCK_BYTES / CODE_ALIGNMENT; i++) {
		__u64 start = walker->code.start;
		__u64 word = (start - node_layout(script)->stream_start) / 8;

		walker->code.start -= CODE_ALIGNMENT;
		if (may_be_object(walker->block[bounded(word + 1, BLOCK_BYTES / 8)]) &&
		    may_be_address(walker->block[bounded(word, BLOCK_BYTES / 8)]))
			return start;
		if (!(walker->code.start % BLOCK_BYTES))
			break;
	}
	return 0;
}

/* `code.start` is the next place at which the code may start. Gives 1 when the search is over. */
static __always_inline int header_step(const struct script_context *context, bool current)
{
	struct walker_state *walker = &context->script->walker;
	__u64 start;

	if (!task_read(context->task, current, walker->block, BLOCK_BYTES,
		       (walker->code.start - 1) & -BLOCK_BYTES))
		return 1;
	start = header_candidate(context->script);
	return start && code_read(context, current, start);
}

LOOP_STEP(header_loop, struct script_context, context)
{
	return (long)bounded(header_step(context, true), 2);
}

LOOP_STEP(header_loop_other, struct script_context, context)
{
	return (long)bounded(header_step(context, false), 2);
}

/* If it gives true, the walker's code is the one that holds `pc`. */
static __always_inline __u64 code_find_body(const struct script_context *context, bool current,
					    __u64 pc)
{
	struct walker_state *walker = &context->script->walker;
	__u64 *hint = &walker->starts[hint_slot(pc >> HINT_SHIFT, START_BITS)];
	struct script_context copy = *context;

	walker->pc = pc;
	walker->found = false;
	if (pc - *hint < MAX_CODE_SIZE && code_read(context, current, *hint) && walker->found)
		return true;
	walker->code.start = pc & -CODE_ALIGNMENT;
	bpf_loop(MAX_CODE_SIZE / BLOCK_BYTES, current ? header_loop : header_loop_other, &copy, 0);
	if (walker->found)
		*hint = walker->code.start;
	return walker->found;
}

WALKER_FUNCTION(code_find)
