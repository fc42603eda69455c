/*
 * Walking Perl's frames. The interpreter has a chain of stacks of contexts. Some contexts are
 * calls, and each of those has the statement that its caller is running. Perl keeps nothing on the
 * C stack that could be an anchor, so user space pairs the groups with the calls of its loop. All
 * that is read here comes from the target, and may be anything.
 */
#pragma once

#include "bpf/runtimes/perl/names.h"
#include "bpf/thread_locals.h"

/* Each block and each loop takes a step too. */
#define MAX_STEPS (8 * MAX_SCRIPT_FRAMES)
#define NO_FRAME (-1)

static __always_inline bool perl_enter_stack(const struct script_context *context, bool current,
					     __u64 address)
{
	struct walker_state *state = &context->script->walker;

	if (!READ_OBJECT(context, current, &state->stack, address) || state->stack.top < -1 ||
	    state->stack.top > state->stack.last)
		return false;
	state->walk.unread = state->stack.top + 1;
	state->walk.in_main = false;
	return true;
}

static __always_inline bool perl_fill_window(const struct script_context *context, bool current)
{
	struct walker_state *state = &context->script->walker;
	struct perl_walk *walk = &state->walk;
	__u64 count = walk->unread < CONTEXT_WINDOW ? walk->unread : CONTEXT_WINDOW;

	count = bounded(count - 1, CONTEXT_WINDOW) + 1;
	walk->unread -= count;
	walk->in_window = count;
	return task_read(context->task, current, state->contexts,
			 count * sizeof(struct perl_context),
			 state->stack.contexts + walk->unread * sizeof(struct perl_context));
}

/* The first slab of the sub that an op belongs to; or 0 if that is not known. */
static __always_inline __u64 perl_slab_of(const struct script_context *context, bool current,
					  __u64 op)
{
	struct perl_op_slot *slot = &context->script->walker.slot;
	__u64 address = op - PERL_SLOT_OP;

	if (!op || !READ_OBJECT(context, current, slot, address) ||
	    !(slot->op_bits & PERL_OP_IS_IN_SLAB))
		return 0;
	return read_field(context, current,
			  address - 8ULL * slot->offset - perl_layout(context->script)->slab_slots,
			  PERL_SLAB_HEAD);
}

/* Whether the running statement is known to be part of other code than the sub that has been read.
 */
static __always_inline bool perl_runs_elsewhere(const struct script_context *context, bool current)
{
	const struct walker_state *state = &context->script->walker;
	__u64 slab = perl_slab_of(context, current, state->walk.statement);

	return slab && slab != perl_slab_of(context, current, state->sub.root_op);
}

/*
 * Chooses the statement of the first frame after a skipped one. Perl's is right if the skipped call
 * was being entered, and the call's own if it was being left. Only a sub can tell which.
 */
static __always_inline void perl_after_skip(const struct script_context *context, bool current,
					    bool is_sub)
{
	struct perl_walk *walk = &context->script->walker.walk;

	if (walk->statement == walk->skipped_caller)
		return;
	if (!is_sub)
		walk->statement = 0;
	else if (perl_runs_elsewhere(context, current))
		walk->statement = walk->skipped_caller;
}

/* Gives an enum perl_code_kind, or NO_FRAME. An `eval { }` is a block like any other. */
static __always_inline int perl_kind_of(const struct walker_state *state,
					const struct perl_context *call)
{
	switch (call->type & PERL_CONTEXT_TYPE_MASK) {
	case PERL_CONTEXT_SUB:
		return call->type & PERL_SUB_IS_PATTERN_BLOCK ? PERL_CODE_PATTERN : PERL_CODE_SUB;
	case PERL_CONTEXT_FORMAT:
		return PERL_CODE_SUB;
	case PERL_CONTEXT_EVAL:
		if (call->type & PERL_EVAL_IS_BLOCK)
			return NO_FRAME;
		return call->required_name ? PERL_CODE_REQUIRE : PERL_CODE_EVAL;
	case PERL_CONTEXT_NULL:
		return state->stack.type == PERL_STACK_SORT ? PERL_CODE_SORT : NO_FRAME;
	case PERL_CONTEXT_DEFER:
		return PERL_CODE_DEFER;
	default:
		return NO_FRAME;
	}
}

/* Adds a frame that runs the walk's statement. Its other names have been filled in. */
static __always_inline int perl_add(const struct script_context *context, bool current, bool named)
{
	struct script_scratch *script = context->script;
	struct walker_state *state = &script->walker;
	__u32 line = 0;

	if (READ_OBJECT(context, current, &state->statement, state->walk.statement)) {
		perl_name_file(context, current);
		line = line_position(state->statement.line);
	}
	return script_add(script, named ? naming_finish(context, current) : 0, line);
}

/*
 * Takes a context that is a call, or with no context the main program. Gives 1 when the walk is
 * over. The innermost call may be half built, or may not have reached its first statement. Then
 * the time is its caller's.
 */
static __always_inline int perl_take(const struct script_context *context, bool current, int kind,
				     const struct perl_context *call)
{
	struct script_scratch *script = context->script;
	struct perl_walk *walk = &script->walker.walk;
	bool innermost = !script->record.depth, named = true;

	naming_begin(script, kind);
	if (kind == PERL_CODE_SUB)
		named = perl_read_sub(context, current, call->sub);
	if (innermost && walk->skipped)
		perl_after_skip(context, current, kind == PERL_CODE_SUB);
	if (kind == PERL_CODE_SUB) {
		if (innermost && (!named || perl_runs_elsewhere(context, current))) {
			if (walk->skipped)
				return script_stop(script, SCRIPT_BAD_FRAME);
			walk->skipped = true;
			walk->skipped_caller = call->caller_statement;
			return 0;
		}
		named = named && perl_name_sub(context, current);
	} else if (kind != PERL_CODE_MAIN && innermost &&
		   walk->statement == call->caller_statement) {
		return 0;
	} else if (kind == PERL_CODE_REQUIRE || kind == PERL_CODE_EVAL) {
		if (kind == PERL_CODE_REQUIRE)
			perl_name_required(context, current, call->required_name);
		/* In 5.32, files that are being compiled share a statement. It is the innermost's.
		 */
		if (walk->statement == walk->file_statement)
			walk->statement = 0;
		else
			walk->file_statement = walk->statement;
	}
	if (perl_add(context, current, named))
		return 1;
	if (kind == PERL_CODE_MAIN) {
		script_end_group(script, 0);
		return script_stop(script, SCRIPT_WHOLE);
	}
	if (kind == PERL_CODE_SORT || kind == PERL_CODE_DEFER || !call->return_op)
		script_end_group(script, 0);
	walk->statement = call->caller_statement;
	return 0;
}

/* Takes one context. Gives 1 when the walk is over. */
static __always_inline int perl_step(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *state = &script->walker;
	struct perl_walk *walk = &state->walk;
	const struct perl_context *call = state->contexts;
	int kind = PERL_CODE_MAIN;

	if (!walk->in_window && walk->unread && !perl_fill_window(context, current))
		return script_stop(script, SCRIPT_BAD_FRAME);
	if (walk->in_window) {
		call += bounded(--walk->in_window, CONTEXT_WINDOW);
		walk->in_main = (call->type & PERL_CONTEXT_TYPE_MASK) == PERL_CONTEXT_BLOCK;
		kind = perl_kind_of(state, call);
	} else if (state->stack.previous) {
		return perl_enter_stack(context, current, state->stack.previous)
			       ? 0
			       : script_stop(script, SCRIPT_BAD_FRAME);
	} else if (!walk->in_main) {
		/* The main program is being compiled, or has ended, or is another thread's. */
		return script_stop(script, SCRIPT_WHOLE);
	}
	return kind == NO_FRAME ? 0 : perl_take(context, current, kind, call);
}

/*
 * Enters the stack of the thread's interpreter, which proves itself by having that in two places.
 * Until the key can be read, the first is tried: Perl usually gets it.
 */
static __always_inline void perl_enter_thread(const struct script_context *context, bool current)
{
	const struct perl_layout *layout = perl_layout(context->script);
	struct walker_state *state = &context->script->walker;
	__u64 address = variable_address(context, current, &layout->key);
	__u32 key = 0;

	if (address)
		task_read(context->task, current, &key, sizeof(key), address);
	address = thread_key_value(context->task, current, key);
	if (may_be_pointer(address) &&
	    READ_OBJECT(context, current, &state->place, address + layout->interpreter_place) &&
	    may_be_pointer(state->place.values) &&
	    perl_enter_stack(context, current, state->place.stack_info) &&
	    state->stack.values == state->place.values)
		state->walk.statement = state->place.statement;
	else if (!context->script->has_bias)
		script_stop(context->script, SCRIPT_NOT_READY);
}

LOOP_STEP(perl_step_loop, struct script_context, context)
{
	return (long)bounded(perl_step(context, true), 2);
}

LOOP_STEP(perl_step_other, struct script_context, context)
{
	return (long)bounded(perl_step(context, false), 2);
}

static __always_inline __u64 perl_global(const struct script_context *context, bool current,
					 const struct layout_variable *variable)
{
	return read_field(context, current, variable_address(context, current, variable), 0);
}

static __always_inline void walker_walk(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct perl_layout *layout = perl_layout(script);
	struct perl_walk *walk = &script->walker.walk;

	*walk = (struct perl_walk){ 0 };
	if (layout->interpreter_place)
		perl_enter_thread(context, current);
	else if (!script->has_bias)
		script_stop(script, SCRIPT_NOT_READY);
	else if (task_is_first_thread(context->task) &&
		 perl_enter_stack(context, current,
				  perl_global(context, current, &layout->stack_info)))
		walk->statement = perl_global(context, current, &layout->statement);
	if (!walk->statement)
		return;
	/* A chain that never ends, and yet has few frames to show, is damaged. */
	script->record.end = SCRIPT_BAD_FRAME;
	bpf_loop(MAX_STEPS, current ? perl_step_loop : perl_step_other, context, 0);
}
