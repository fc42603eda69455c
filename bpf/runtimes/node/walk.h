/*
 * The walker of V8's frames. All of them keep a frame pointer, so only the innermost one of a
 * stretch is in doubt: many builtins make no frame, and a function may not have made its own yet.
 */
#pragma once

#include "bpf/runtimes/node/functions.h"
#include "bpf/runtimes/node/isolate.h"
#include "bpf/runtimes/node/machine_code.h"
#include "bpf/walk.h"

#define WALKER_ON_STACK

#define FRAME_RETURN 8
#define FRAME_CALLER_SP 16
#define SMALLEST_FRAME 16 /* a marker, and the return address of a call */
#define MAX_FRAME_BYTES (8 << 20)
#define SEEK_BYTES 256
#define MAX_CALL_BYTES 32 /* from the pc that is noted for a call of C to its return address */

/* The markers of the frames by which C++ calls JavaScript. */
#define ENTRY_MARKER 2
#define CONSTRUCT_ENTRY_MARKER 4

static __always_inline bool walker_begin(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;

	if (!script->process.prepared) {
		script_stop(script, SCRIPT_NOT_READY);
		return false;
	}
	if (!isolate_find(context, current, task_modules_pointer(context->task)) ||
	    !isolate_read(context, current, task_thread_pointer(context->task)))
		return false;
	exit_note(context, current, walker->exit_fp);
	walker->running = true;
	walker->certainty = FRAME_FIRST;
	walker->leaf_bytecode = 0;
	walker->script = NO_SCRIPT;
	return true;
}

/* Whether a binary's table has a rule for the frame that the native walk has come to. */
SUBPROGRAM(int, has_unwind_rule, struct scratch *, scratch)
{
	struct cached_row *cached;

	if (!scratch)
		return false;
	cached = next_cache_slot(scratch);
	return (cache_holds(scratch, cached, scratch->walk.state.pc) ||
		row_load(&scratch->table, scratch->walk.state.pc, cached)) &&
	       cached->rule.kind != RULE_FRAME_POINTER;
}

SUBPROGRAM(__u64, native_frame_pointer, struct scratch *, scratch)
{
	__u64 fp = 0;

	if (scratch)
		unwind_register(&scratch->walk.state, &scratch->memory,
				FRAME_POINTER_RULE.cfa_register, &fp);
	return fp;
}

static __always_inline bool frame_is_wasm(const struct script_context *context, bool current,
					  __u64 fp)
{
	return stack_word(context, current, fp + FRAME_MARKER) ==
	       2ULL * node_layout(context->script)->wasm_frame;
}

static __always_inline bool walker_owns(const struct script_context *context)
{
	struct script_scratch *script = context->script;
	struct scratch *scratch = context->scratch;
	struct unwind_state *state = &scratch->walk.state;

	if (!script->walker.running || state->regs[STACK_POINTER] < script->walker.exit_sp)
		return false;
	if (builtin_address(script, state->pc))
		return true;
	if (in_binary(script, state->pc) || has_unwind_rule(scratch))
		return false;
	return frame_is_wasm(context, true, native_frame_pointer(scratch)) ||
	       code_find(context, true, state->pc);
}

/* Moves to the caller of the frame at the cursor's frame pointer. */
static __always_inline __u64 frame_leave_body(const struct script_context *context, bool current,
					      __u64 size)
{
	struct script_scratch *script = context->script;
	__u64 fp = cursor_fp(script);
	__u64 return_address = stack_word(context, current, fp + FRAME_RETURN);

	if (fp - cursor_sp(script) >= MAX_FRAME_BYTES || !return_address)
		return STRETCH_LOST;
	cursor_move(script, return_address, fp + size, stack_word(context, current, fp));
	script->walker.certainty = FRAME_SURE;
	script->walker.leaf_bytecode = 0;
	return STRETCH_GOES_ON;
}

WALKER_FUNCTION(frame_leave)

/* An entry frame has kept the isolate's notes of the stretch before it. */
static __always_inline __u64 entry_leave_body(const struct script_context *context, bool current,
					      __u64 fp)
{
	struct walker_state *walker = &context->script->walker;

	walker->running = fp < walker->entry_fp;
	walker->call_fp = 0;
	if (node_layout(context->script)->isolate.entry_saves_call) {
		walker->call_fp = stack_word(context, current, fp + ENTRY_CALL_FP);
		walker->call_pc = stack_word(context, current, fp + ENTRY_CALL_PC);
	}
	exit_note(context, current, stack_word(context, current, fp + ENTRY_EXIT_FP));
	if (frame_leave(context, current, ENTRY_CALLER_SP) == STRETCH_LOST)
		return STRETCH_LOST;
	walker->certainty = FRAME_FIRST;
	return STRETCH_LEFT;
}

WALKER_FUNCTION(entry_leave)

/* Adds the cursor's code by its address, for symbols or a perf map to name. */
SUBPROGRAM(int, address_add, struct script_scratch *, script)
{
	__u64 pc;

	if (!script)
		return 1;
	pc = script->stretch.cursor.pc;
	return script_add_native(script,
				 (builtin_address(script, pc) ?: pc) + !script->stretch.at_leaf);
}

/* Whether the walker's code is that of the function whose frame is at the frame pointer. */
static __always_inline __u64 code_fits_frame_body(const struct script_context *context,
						  bool current, __u64 marker)
{
	struct walker_state *walker = &context->script->walker;

	if (!(marker & V8_TAG) || !frame_function_read(context, current))
		return false;
	if (walker->code.tier == NODE_SPARKPLUG)
		return walker->function_data == walker->code.object;
	return walker->reference.shared == optimised_shared(context, current);
}

WALKER_FUNCTION(code_fits_frame)

static __always_inline bool runs_javascript(const struct walker_state *walker)
{
	return walker->found && walker->code.tier != NODE_OTHER_CODE;
}

static __always_inline __u32 code_position(const struct script_scratch *script)
{
	return position_at(script->stretch.cursor.pc - script->walker.code.start);
}

/* Adds the frame at the frame pointer, whose function has been compiled to the walker's code. */
static __always_inline __u64 compiled_add_body(const struct script_context *context, bool current,
					       __u64 marker)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	bool optimised = walker->code.tier != NODE_SPARKPLUG;

	/* Compiled code may make a second frame for a call. Its own comes next. */
	if (!(marker & V8_TAG))
		return 0;
	if ((!optimised || walker->certainty == FRAME_GUESSED) &&
	    !code_fits_frame(context, current, marker))
		return frame_function_read(context, current)
			       ? interpreted_add(context, current, false)
			       : 0;
	return optimised ? optimised_add(context, current, code_position(script))
			 : function_add(context, current, NODE_BASELINE, 0, code_position(script));
}

WALKER_FUNCTION(compiled_add)

/* Adds the frame at the frame pointer, for any other code. */
static __always_inline __u64 other_add_body(const struct script_context *context, bool current,
					    __u64 marker)
{
	struct script_scratch *script = context->script;
	bool blind = script->walker.certainty == FRAME_BLIND;

	if (!(marker & V8_TAG) || !frame_function_read(context, current))
		return blind ? 0 : address_add(script);
	/* Optimised code leaves old values in those slots. Ignition's entry can be copied. */
	return interpreted_add(
		context, current,
		!blind && cursor_sp(script) <= cursor_fp(script) + FRAME_BYTECODE_OFFSET &&
			(script->walker.found ||
			 builtin_address(script, script->stretch.cursor.pc)));
}

WALKER_FUNCTION(other_add)

/*
 * Adds the innermost code of a stretch. Gives what is known of the frame at the frame pointer:
 * FRAME_SURE if it is that code's own, and FRAME_SEEKING if it is a caller's.
 */
static __always_inline __u64 first_add_body(const struct script_context *context, bool current,
					    __u64 marker)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	bool half_built = cursor_fp(script) - cursor_sp(script) < SMALLEST_FRAME, own;
	__u64 caller = stack_word(context, current, cursor_fp(script) + FRAME_RETURN);

	if (!runs_javascript(walker)) {
		address_add(script);
		own = half_built || !(marker & V8_TAG) || !frame_function_read(context, current);
		return own ? FRAME_SURE : FRAME_SEEKING;
	}
	if (!half_built && is_marker(marker) && caller - walker->code.start < walker->code.size)
		return FRAME_SURE;
	own = !half_built && code_fits_frame(context, current, marker);
	/* Sparkplug's code does not know its function, so until it has a frame its caller pays. */
	if (walker->code.tier != NODE_SPARKPLUG)
		optimised_add(context, current, code_position(script));
	else if (own)
		function_add(context, current, NODE_BASELINE, 0, code_position(script));
	return own || half_built ? FRAME_SURE : FRAME_SEEKING;
}

WALKER_FUNCTION(first_add)

/* Takes the next word that may be the return address of code without a frame. Gives it, or 0. */
static __always_inline __u64 seek_candidate_body(const struct script_context *context, bool current,
						 __u64 link)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	__u64 address = link;

	if (!address) {
		if (walker->slot - cursor_sp(script) >= SEEK_BYTES ||
		    walker->slot + SMALLEST_FRAME > cursor_fp(script)) {
			walker->certainty = FRAME_BLIND;
			return 0;
		}
		address = stack_word(context, current, walker->slot);
		walker->slot += 8;
	}
	if (!may_be_address(address) ||
	    (in_binary(script, address) && !builtin_address(script, address)))
		return 0;
	return follows_call(heap_word(context, current, address - 8)) ? address : 0;
}

WALKER_FUNCTION(seek_candidate)

/* Keeps the registers that tell of the caller, if the sample has interrupted this very code. */
static __always_inline void leaf_note(struct script_scratch *script)
{
	const struct unwind_state *leaf = &script->stretch.cursor;
	struct walker_state *walker = &script->walker;

	walker->link = 0;
	if (!script->stretch.at_leaf)
		return;
	walker->link = leaf_link(leaf);
	walker->leaf_bytecode = leaf->regs[BYTECODE_ARRAY_REGISTER];
	walker->leaf_offset = leaf->regs[BYTECODE_OFFSET_REGISTER];
}

static __always_inline enum stretch_step walker_step(const struct script_context *context,
						     bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	const struct unwind_state *cursor = &script->stretch.cursor;
	__u64 marker = stack_word(context, current, cursor_fp(script) + FRAME_MARKER);
	__u64 pc = cursor->pc;
	bool builtin;

	if (walker->certainty == FRAME_SEEKING) {
		pc = seek_candidate(context, current, walker->link);
		walker->link = 0;
		if (!pc--)
			return STRETCH_GOES_ON;
	}
	builtin = builtin_address(script, pc);
	/* C++ calls regular expressions and WebAssembly without an entry frame. */
	if (walker->certainty == FRAME_SURE && !builtin && in_binary(script, pc)) {
		walker->certainty = FRAME_FIRST;
		walker->exit_sp = 0;
		return STRETCH_LEFT;
	}
	walker->found = false;
	if (!builtin && walker->certainty != FRAME_BLIND &&
	    marker != 2ULL * node_layout(script)->wasm_frame)
		code_find(context, current, pc);
	if (walker->certainty == FRAME_SEEKING) {
		if (!builtin && !walker->found)
			return STRETCH_GOES_ON;
		cursor_move(script, pc + 1, walker->slot, cursor_fp(script));
		walker->certainty = FRAME_GUESSED;
	}
	if (walker->certainty == FRAME_FIRST) {
		walker->certainty = first_add(context, current, marker);
		walker->slot = cursor_sp(script);
		if (walker->certainty == FRAME_SEEKING) {
			leaf_note(script);
			return STRETCH_GOES_ON;
		}
		if (cursor_fp(script) == cursor_sp(script))
			marker = 0;
	} else if (runs_javascript(walker) ? compiled_add(context, current, marker)
					   : other_add(context, current, marker)) {
		return STRETCH_LOST;
	}
	if (marker == ENTRY_MARKER || marker == CONSTRUCT_ENTRY_MARKER)
		return entry_leave(context, current, cursor_fp(script));
	return frame_leave(context, current, FRAME_CALLER_SP);
}

/* The place in the block, from its top, of the return address of the isolate's call of C. */
SUBPROGRAM(__u64, call_slot, struct script_scratch *, script, __u64, words)
{
#pragma nounroll
	for (__u32 i = 1; script && i <= BLOCK_BYTES / 8 && i <= words; i++) {
		if (script->walker.block[bounded(words - i, BLOCK_BYTES / 8)] -
			    script->walker.call_pc <
		    MAX_CALL_BYTES)
			return i;
	}
	return 0;
}

/* The isolate notes no stack pointer for a call of C, but the return address shows where it is. */
static __always_inline __u64 call_find_body(const struct script_context *context, bool current,
					    __u64 fp)
{
	struct script_scratch *script = context->script;
	__u64 size = fp - cursor_sp(script), slot;

	if (fp <= cursor_sp(script) || fp > script->walker.entry_fp)
		return false;
	if (size > BLOCK_BYTES)
		size = BLOCK_BYTES;
	task_read(context->task, current, script->walker.block, bounded(size - 1, BLOCK_BYTES) + 1,
		  fp - size);
	slot = call_slot(script, size / 8);
	if (slot)
		cursor_move(script, script->walker.block[bounded(size / 8 - slot, BLOCK_BYTES / 8)],
			    fp - 8 * slot + 8, fp);
	return slot;
}

WALKER_FUNCTION(call_find)

static __always_inline bool walker_find(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	__u64 pc = script->stretch.cursor.pc;

	if (!walker->running)
		return false;
	walker->certainty = FRAME_FIRST;
	if (cursor_sp(script) <= walker->exit_sp) {
		cursor_move(script,
			    stack_word(context, current, walker->exit_sp + EXIT_SP_EXCESS - 8),
			    walker->exit_sp, walker->exit_fp);
		return true;
	}
	if (builtin_address(script, pc) || call_find(context, current, walker->call_fp) ||
	    (!in_binary(script, pc) && (frame_is_wasm(context, current, cursor_fp(script)) ||
					code_find(context, current, pc))))
		return true;
	script_stop(script, SCRIPT_BAD_FRAME);
	return false;
}
