/*
 * Finds the thread's isolate, which is one instance of V8. It knows whether JavaScript is running,
 * and where that has last called native code.
 */
#pragma once

#include "bpf/runtimes/node/objects.h"

#define TLS_WORDS (NODE_MAX_TLS_SIZE / 8)
#define MAX_ISOLATE_STEPS 1024
#define MAX_STACK_BYTES (1 << 30)
#define MAX_EXIT_FRAME_BYTES 4096
#define EXIT_SAVED_SP (-16)
#define FRAME_MARKER (-8)
#define MAX_MARKER 128
#define FIRST_BUILTINS 7 /* an isolate lists their addresses, and then their code objects */

_Static_assert(NODE_MAX_TLS_SIZE <= BLOCK_BYTES, "a block holds the thread's variables");

/* A frame that is no function's has twice its type where a function's has a pointer. */
static __always_inline bool is_marker(__u64 word)
{
	return word && word < MAX_MARKER && !(word & V8_TAG);
}

/* Takes the next word of the block that may be an isolate. Gives 0 if there is none. */
SUBPROGRAM(__u64, isolate_candidate, struct script_scratch *, script)
{
	struct walker_state *walker;

	if (!script)
		return 0;
	walker = &script->walker;
#pragma nounroll
	for (int i = 0; i < TLS_WORDS && walker->next_word < node_layout(script)->tls_size / 8;
	     i++) {
		__u64 word = walker->block[bounded(walker->next_word++, TLS_WORDS)];

		if (may_be_address(word) && !(word % 8))
			return word;
	}
	return 0;
}

/* An isolate proves itself by pointing to itself. */
static __always_inline bool isolate_try(const struct script_context *context, bool current,
					__u64 address)
{
	struct script_scratch *script = context->script;

	if (!address ||
	    heap_word(context, current, address + node_layout(script)->isolate.self) != address)
		return false;
	script->walker.isolate = address;
	return true;
}

/* Tries a word, or reads the next module's thread-local variables. Gives 1 when it is over. */
static __always_inline int isolate_step(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct node_layout *layout = node_layout(script);
	struct walker_state *walker = &script->walker;
	__u64 address = isolate_candidate(script);

	if (address)
		return isolate_try(context, current, address);
	if (!walker->modules_left--)
		return 1;
	address = walker->modules[bounded(++walker->module, MODULE_WORDS)];
	if (may_be_address(address) &&
	    task_read(context->task, current, walker->block,
		      bounded(layout->tls_size - 1, NODE_MAX_TLS_SIZE) + 1,
		      address + layout->tls_offset))
		walker->next_word = 0;
	return 0;
}

LOOP_STEP(isolate_loop, struct script_context, context)
{
	return (long)bounded(isolate_step(context, true), 2);
}

LOOP_STEP(isolate_loop_other, struct script_context, context)
{
	return (long)bounded(isolate_step(context, false), 2);
}

/* Nothing exports the variable, so it is searched for once. Gives the isolate, or 0. */
static __always_inline __u64 isolate_find_body(const struct script_context *context, bool current,
					       __u64 modules_pointer)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	struct isolate_place *place = &walker->places[hint_slot(script->seed, PLACE_BITS)];
	struct script_context copy = *context;

	walker->isolate = walker->module = 0;
	walker->modules_left = MODULE_WORDS - 1;
	walker->next_word = TLS_WORDS;
	task_read(context->task, current, walker->modules, sizeof(walker->modules),
		  heap_word(context, current, modules_pointer));
	if (place->seed == script->seed) {
		__u64 block = walker->modules[bounded(place->module, MODULE_WORDS)] +
			      node_layout(script)->tls_offset;

		if (isolate_try(context, current,
				heap_word(context, current, block + 8 * place->word)))
			return walker->isolate;
		walker->module = place->module - 1;
		walker->modules_left = 1;
	}
	bpf_loop(MAX_ISOLATE_STEPS, current ? isolate_loop : isolate_loop_other, &copy, 0);
	if (walker->isolate)
		*place = (struct isolate_place){ script->seed, walker->module,
						 walker->next_word - 1 };
	return walker->isolate;
}

WALKER_FUNCTION(isolate_find)

/* Notes where the next stretch begins, if an exit frame says so. Others may be noted as one. */
static __always_inline __u64 exit_note_body(const struct script_context *context, bool current,
					    __u64 fp)
{
	struct walker_state *walker = &context->script->walker;
	__u64 sp;

	walker->exit_fp = fp;
	walker->exit_sp = 0;
	if (fp < cursor_sp(context->script) || fp > walker->entry_fp ||
	    !is_marker(stack_word(context, current, fp + FRAME_MARKER)))
		return 0;
	sp = stack_word(context, current, fp + EXIT_SAVED_SP) - EXIT_SP_EXCESS;
	if (fp - sp < MAX_EXIT_FRAME_BYTES)
		walker->exit_sp = sp;
	return 0;
}

WALKER_FUNCTION(exit_note)

/* Whether the thread runs JavaScript. */
static __always_inline __u64 isolate_read_body(const struct script_context *context, bool current,
					       __u64 thread_pointer)
{
	struct script_scratch *script = context->script;
	const struct node_layout *layout = node_layout(script);
	struct walker_state *walker = &script->walker;
	__u64 sp = cursor_sp(script);

	task_read(context->task, current, walker->block, BLOCK_BYTES / 2, walker->isolate);
#define ISOLATE(field) walker->block[bounded((layout->isolate.field) / 8, BLOCK_BYTES / 8)]
	walker->own_builtins = ISOLATE(builtins);
	walker->shared_builtins =
		heap_field(context, current, ISOLATE(builtins + FIRST_BUILTINS * 8), V8_CODE_START);
	walker->entry_fp = ISOLATE(entry_fp);
	walker->exit_fp = ISOLATE(exit_fp);
	walker->call_fp = ISOLATE(call_fp);
	walker->call_pc = ISOLATE(call_pc);
#undef ISOLATE
	/* A helper thread has the isolate too. The thread pointer marks the top of its own stack.
	 */
	return walker->entry_fp - sp < MAX_STACK_BYTES &&
	       (thread_pointer < sp || thread_pointer > walker->entry_fp);
}

WALKER_FUNCTION(isolate_read)
