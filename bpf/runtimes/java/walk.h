/*
 * The walker of HotSpot's frames. A compiled frame has a fixed size, and an interpreted one has a
 * frame pointer. Only the innermost frames of a stretch are in doubt: a leaf may be half built, and
 * code that calls the JVM may have pushed registers first. Their callers are searched for.
 */
#pragma once

#include "bpf/runtimes/java/codes.h"
#include "bpf/runtimes/java/native.h"

#define WALKER_ON_STACK

#define SEARCH_BYTES 3072 /* enough for all vector registers */
#define MAX_FRAME_BYTES (1 << 20)
#define MAX_BRIEF_FRAMES 12
#define UPCALL_NAME 0x6c616370 /* "pcal", as in "UpcallStub" and "upcall_stub" */
/* "cont", and its place in "StubRoutines (continuation stubs)". */
#define CONTINUATION_NAME 0x746e6f63
#define CONTINUATION_NAME_AT 14

static __always_inline bool walker_begin(const struct script_context *context,
					 bool current __attribute__((unused)))
{
	struct walker_state *walker = &context->script->walker;

	walker->search.active = walker->is_exact = walker->called = false;
	walker->sure_depth = 0;
	if (!context->script->process.prepared)
		script_stop(context->script, SCRIPT_NOT_READY);
	return context->script->process.prepared;
}

static __always_inline bool walker_owns(const struct script_context *context)
{
	return java_heap_of(context->script, context->scratch->walk.state.pc);
}

/* A Java frame's caller is always in the code cache, and always further up the stack. */
SUBPROGRAM(int, move_to_caller, struct script_scratch *, script, __u64, return_address, __u64, sp,
	   __u64, fp)
{
	if (!script || !java_heap_of(script, return_address) || sp <= cursor_sp(script))
		return STRETCH_LOST;
	cursor_move(script, return_address, sp, fp);
	script->walker.is_exact = true;
	return STRETCH_GOES_ON;
}

/* Looks at the words from `slot` on, once the guesses have failed. */
static __always_inline void search_begin(struct script_scratch *script, __u64 slot, bool saves_fp)
{
	struct java_search *search = &script->walker.search;

	search->active = true;
	search->count = search->next = 0;
	search->slot = slot;
	search->end = slot + SEARCH_BYTES;
	search->saves_fp = saves_fp;
}

static __always_inline bool is_deopt_handler(const struct script_scratch *script, __u64 address)
{
	const struct java_process *process = java_process(script);

	return address == blob_place(script, process->blob.deopt_handler) ||
	       address == blob_place(script, process->blob.deopt_mh_handler);
}

/* Whether the search's guess looks like a frame, which has a caller of its own. */
static __always_inline __u64 guess_holds_body(const struct script_context *context, bool current,
					      __u64 address)
{
	struct script_scratch *script = context->script;
	const struct java_guess *guess = &script->walker.search.guess;
	const struct java_blob *blob = &script->walker.blob;
	__u64 slot = guess->fp + FRAME_RETURN;

	if (address == java_process(script)->call_stub_return)
		return guess->fp - guess->sp < MAX_FRAME_BYTES;
	if (in_interpreter(script, address)) {
		if (guess->fp - guess->sp >= MAX_FRAME_BYTES)
			return false;
	} else {
		if (!blob_find(context, current, address))
			return false;
		/*
		 * A virtual thread's return barrier follows no call. To look further up would find
		 * the carrier thread's frames, and skip those that are in the heap.
		 */
		if (!blob->is_nmethod &&
		    java_number(context, current, blob->owner + CONTINUATION_NAME_AT, 4) ==
			    CONTINUATION_NAME) {
			script->walker.is_exact = true;
			return true;
		}
		if (guess->follows_call &&
		    !(blob->is_nmethod && is_deopt_handler(script, address)) &&
		    !follows_call(java_word(context, current, address - 8)))
			return false;
		/* The check below fails for code that has pushed registers, so it is only for
		 * doubts. */
		if (!blob->is_nmethod || !guess->follows_call)
			return true;
		slot = guess->sp + blob->frame_size - 8;
	}
	return java_heap_of(script, stack_word(context, current, slot));
}

WALKER_FUNCTION(guess_holds)

/* Takes the next word of the stack that points into the code cache, if it is near. */
static __always_inline __u64 search_slot_body(const struct script_context *context, bool current,
					      __u64 slot)
{
	struct script_scratch *script = context->script;
	struct java_guess *guess = &script->walker.search.guess;
	__u64 below = stack_word(context, current, slot - 8);

	guess->return_address = stack_word(context, current, slot);
	guess->sp = slot + 8;
	guess->fp = script->walker.search.saves_fp || below - slot < MAX_FRAME_BYTES
			    ? below
			    : cursor_fp(script);
	guess->follows_call = true;
	return 0;
}

WALKER_FUNCTION(search_slot)

/* Tries one guess. */
static __always_inline enum stretch_step search_step(const struct script_context *context,
						     bool current)
{
	struct script_scratch *script = context->script;
	struct java_search *search = &script->walker.search;
	const struct java_guess *guess = &search->guess;

	if (search->next < search->count) {
		search->guess = search->guesses[bounded(search->next++, MAX_GUESSES)];
	} else if (search->slot < search->end) {
		search_slot(context, current, search->slot);
		search->slot += 8;
	} else {
		search->active = false;
		return STRETCH_LOST;
	}
	if (!java_heap_of(script, guess->return_address) ||
	    !guess_holds(context, current, guess->return_address))
		return STRETCH_GOES_ON;
	search->active = false;
	if (!script->walker.sure_depth)
		script->walker.sure_depth = script->record.depth + 1;
	cursor_move(script, guess->return_address, guess->sp, guess->fp);
	return STRETCH_GOES_ON;
}

static __always_inline __u64 step_interpreted_body(const struct script_context *context,
						   bool current, __u64 fp)
{
	struct script_scratch *script = context->script;
	__u64 id = method_stamp(context, current, stack_word(context, current, fp + FRAME_METHOD));
	__u32 position =
		script->stretch.at_leaf ? method_position(script, leaf_bytecode(script)) : 0;

	if (!position)
		position = method_position(
			script, stack_word(context, current,
					   fp + FRAME_BYTECODE(java_process(script)->major)));
	if (fp - cursor_sp(script) >= MAX_FRAME_BYTES ||
	    script_add(script, id ? reference_send(script, id) : 0, position))
		return STRETCH_LOST;
	return move_to_caller(script, stack_word(context, current, fp + FRAME_RETURN),
			      stack_word(context, current, fp + FRAME_SENDER_SP),
			      stack_word(context, current, fp));
}

WALKER_FUNCTION(step_interpreted)

/* Leaves a frame of native code's making, whose frame pointer is at its top. */
static __always_inline enum stretch_step step_out(const struct script_context *context,
						  bool current, __u64 fp)
{
	struct script_scratch *script = context->script;
	__u64 return_address = stack_word(context, current, fp + FRAME_RETURN);

	if (fp - cursor_sp(script) >= MAX_FRAME_BYTES || !return_address)
		return STRETCH_LOST;
	cursor_move(script, return_address, fp + 16, stack_word(context, current, fp));
	script->walker.is_exact = false;
	script->walker.sure_depth = 0;
	return STRETCH_LEFT;
}

/* The JVM calls Java through this stub, and keeps the anchor of the stretch before it there. */
static __always_inline enum stretch_step step_call_stub(const struct script_context *context,
							bool current)
{
	struct script_scratch *script = context->script;
	__u64 fp = cursor_fp(script);
	__u64 wrapper = stack_word(context, current, fp + ENTRY_WRAPPER);

	script->walker.called = true;
	task_read(context->task, current, &script->walker.anchor, sizeof(script->walker.anchor),
		  wrapper + java_process(script)->thread.wrapper_anchor);
	return step_out(context, current, fp);
}

static __always_inline __u64 step_compiled_body(const struct script_context *context, bool current,
						__u64 id)
{
	struct script_scratch *script = context->script;
	__u64 pc = script->stretch.cursor.pc + !script->stretch.at_leaf;
	__u64 top = cursor_sp(script) + script->walker.blob.frame_size;
	__u64 return_address, fp;

	/* A frame that awaits deoptimisation returns to a handler, and has kept its real place. */
	if (is_deopt_handler(script, pc)) {
		pc = stack_word(
			context, current,
			cursor_sp(script) +
				BLOB_FIELD(__s32, script, java_process(script)->blob.original_pc));
		id = hash_add(id, pc) | 1;
	}
	if (blob_add(script, id, pc))
		return STRETCH_LOST;
	if (current && script->stretch.at_leaf) {
		search_begin(script, top, true);
		guess_in_nmethod(script, context->scratch);
		return STRETCH_GOES_ON;
	}
	return_address = stack_word(context, current, top - 8);
	fp = stack_word(context, current, top - 16);
	if (script->walker.is_exact)
		return move_to_caller(script, return_address, top, fp);
	search_begin(script, top, true);
	guess_add(script, return_address, top, fp, true);
	return STRETCH_GOES_ON;
}

WALKER_FUNCTION(step_compiled)

static __always_inline __u64 step_stub_body(const struct script_context *context, bool current,
					    __u64 id)
{
	struct script_scratch *script = context->script;
	const struct java_blob *blob = &script->walker.blob;
	__u64 pc = script->stretch.cursor.pc + !script->stretch.at_leaf;
	__u64 top =
		blob->frame_size ? cursor_sp(script) + blob->frame_size : cursor_fp(script) + 16;

	if (blob_add(script, id, pc))
		return STRETCH_LOST;
	if (java_number(context, current, blob->owner + 1, 4) == UPCALL_NAME &&
	    !script->stretch.at_leaf)
		return step_out(context, current, cursor_fp(script));
	/*
	 * No other stub calls a Java method. This is a virtual thread's return barrier, and the
	 * frames beyond it are in the heap.
	 */
	if (script->walker.is_exact) {
		script->walker.sure_depth = 0;
		return STRETCH_LOST;
	}
	if (current && script->stretch.at_leaf && leave_bare_stub(context))
		return STRETCH_LEFT;
	search_begin(script, cursor_sp(script), false);
	if (current && script->stretch.at_leaf) {
		guess_in_stub(script, context->scratch);
		return STRETCH_GOES_ON;
	}
	if (current && !blob->frame_size)
		guess_in_calling_stub(script, context->scratch);
	if (top - cursor_sp(script) <= SEARCH_BYTES)
		/* The stub for a safepoint returns to a poll, and not to a call. */
		guess_add(script, stack_word(context, current, top - 8), top,
			  stack_word(context, current, top - 16), !blob->frame_size);
	return STRETCH_GOES_ON;
}

WALKER_FUNCTION(step_stub)

/* A method that is being entered or left gives its time to its caller. */
static __always_inline bool leaf_is_between_methods(const struct script_context *context)
{
	struct script_scratch *script = context->script;

	search_begin(script, 0, false);
	script->walker.search.end = 0;
	guess_in_interpreter(script, context->scratch);
	script->walker.search.active = script->walker.search.count;
	guess_add(script, script->stretch.cursor.pc, cursor_sp(script), cursor_fp(script), false);
	return script->walker.search.active;
}

static __always_inline enum stretch_step step_any(const struct script_context *context,
						  bool current)
{
	struct script_scratch *script = context->script;
	__u64 pc = script->stretch.cursor.pc + !script->stretch.at_leaf;
	__u64 stub_return = java_process(script)->call_stub_return, id;

	if (script->walker.search.active)
		return search_step(context, current);
	if (in_interpreter(script, pc)) {
		if (current && script->stretch.at_leaf && leaf_is_between_methods(context))
			return STRETCH_GOES_ON;
		return step_interpreted(context, current, cursor_fp(script));
	}
	if (pc == stub_return)
		return step_call_stub(context, current);
	id = blob_find(context, current, pc);
	if (!id)
		return STRETCH_LOST;
	return script->walker.blob.is_nmethod ? step_compiled(context, current, id)
					      : step_stub(context, current, id);
}

static __always_inline enum stretch_step walker_step(const struct script_context *context,
						     bool current)
{
	struct script_scratch *script = context->script;
	enum stretch_step step = step_any(context, current);

	/* A guess that has led nowhere was wrong, and so may all frames since be. */
	if (step == STRETCH_LOST && script->walker.sure_depth &&
	    script->record.end != SCRIPT_TOO_DEEP)
		script->record.depth = script->walker.sure_depth - 1;
	return step;
}

/* Tries one value of a pthread key. A JavaThread proves itself by the bounds of its stack. */
static __always_inline int key_try(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct java_process *process = java_process(script);
	struct walker_state *walker = &script->walker;
	__u64 thread = walker->keys[bounded(walker->next_key++, KEY_WORDS)], base;

	if (thread < SMALLEST_PAGE || thread % 8)
		return 0;
	base = java_word(context, current, thread + process->thread.stack_base);
	if (base - cursor_sp(script) - 1 >=
		    java_word(context, current, thread + process->thread.stack_size) ||
	    base - cursor_sp(script) > 1ULL << 32 || base % SMALLEST_PAGE)
		return 0;
	task_read(context->task, current, &walker->anchor, sizeof(walker->anchor),
		  thread + process->thread.anchor);
	/* A thread of the JVM's own has other data in that place. */
	if (walker->anchor.sp >= base)
		walker->anchor.sp = 0;
	walker->called = true;
	return 1;
}

LOOP_STEP(key_loop, struct script_context, context)
{
	return loop_result(key_try(context, true));
}

LOOP_STEP(key_loop_other, struct script_context, context)
{
	return loop_result(key_try(context, false));
}

/* The JVM does not say which key is its own, but it is among the first. */
static __always_inline void keys_search(struct script_context *context, bool current)
{
	struct walker_state *walker = &context->script->walker;
	__u64 self = task_pthread(context->task);
	__u64 keys = task_has_glibc(context->task)
			     ? self + GLIBC_KEYS
			     : java_word(context, current, self + MUSL_KEYS_POINTER);

	walker->next_key = 0;
	if (task_read(context->task, current, walker->keys, sizeof(walker->keys), keys))
		bpf_loop(KEY_WORDS, current ? key_loop : key_loop_other, context, 0);
}

/*
 * Java code sets no anchor for a brief call into the JVM, such as that for the time. But libjvm
 * keeps frame pointers. If the callee has not set one, the chain leads to no call from Java, or to
 * an interpreted frame further up.
 */
SUBPROGRAM(int, brief_call_find, struct script_scratch *, script, struct scratch *, scratch)
{
	bool in_jvm = false;
	__u64 fp;

	if (!script || !scratch)
		return false;
	fp = cursor_fp(script);
#pragma nounroll
	for (int i = 0; i < MAX_BRIEF_FRAMES && fp - cursor_sp(script) < MAX_FRAME_BYTES; i++) {
		__u64 address = WORD_AT(fp + FRAME_RETURN);

		if (java_heap_of(script, address)) {
			if (!in_jvm && may_be_interpreted(script, scratch, fp))
				return false;
			cursor_move(script, address, fp + 16, WORD_AT(fp));
			return true;
		}
		in_jvm = in_library(script, address);
		fp = WORD_AT(fp);
	}
	return false;
}

static __always_inline bool walker_find(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *walker = &script->walker;
	struct java_anchor *anchor = &walker->anchor;

	walker->is_exact = false;
	if (java_heap_of(script, script->stretch.cursor.pc))
		return true;
	if (!walker->called) {
		keys_search(context, current);
		if (current && walker->called && !anchor->sp)
			return brief_call_find(script, context->scratch);
	}
	if (!walker->called || anchor->sp < cursor_sp(script))
		return false;
	if (!anchor->pc)
		anchor->pc = java_word(context, current, anchor->sp - 8);
	if (!java_heap_of(script, anchor->pc))
		return false;
	/* The JVM keeps the frame pointer only where it needs it, which is in the interpreter. */
	cursor_move(script, anchor->pc, anchor->sp, anchor->fp);
	anchor->sp = 0;
	return true;
}
