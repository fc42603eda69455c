/*
 * Walking PHP's frames, which are a chain that starts in executor_globals. PHP keeps nothing on the
 * C stack that could be an anchor, so user space pairs the groups with the calls of execute_ex().
 * All that is read here comes from the target, and may be anything.
 */
#pragma once

#include "bpf/runtimes/php/state.h"

#include "bpf/named_code.h"

#define MAX_STEPS (4 * MAX_SCRIPT_FRAMES)

static __always_inline const struct php_layout *php_layout(const struct script_scratch *script)
{
	return (const struct php_layout *)script->layout.words;
}

static __always_inline void php_string(const struct script_context *context, bool current,
				       struct named_text *text, __u64 string, __u32 limit)
{
	text_read_counted(context, current, text, string, PHP_STRING_LENGTH, PHP_STRING_TEXT,
			  limit);
}

/* Reads a function. A built-in one is smaller than the others, and may end where its page does. */
static __always_inline bool php_read_function(const struct script_context *context, bool current,
					      __u64 address)
{
	__u8 *function = context->script->walker.function;
	__u64 size = php_layout(context->script)->function_start_line + sizeof(__u32);

	return may_be_pointer(address) &&
	       (task_read(context->task, current, function, bounded(size, FIELD_REACH), address) ||
		(task_read(context->task, current, function, PHP_FUNCTION_SCOPE + 8, address) &&
		 function[0] == PHP_TYPE_INTERNAL));
}

/* The id of the function that has been read. Without its file it still has one, but not without its
 * class. */
static __always_inline __u64 php_function_id(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct php_layout *layout = php_layout(script);
	const __u8 *function = script->walker.function;
	__u64 name = *(const __u64 *)(function + PHP_FUNCTION_NAME);
	__u64 class = *(const __u64 *)(function + PHP_FUNCTION_SCOPE);
	__u64 file = FIELD(__u64, function, layout->function_file);
	struct naming *naming = naming_begin(script, PHP_CODE_FUNCTION);
	struct named_text *parts = naming->parts;

	if (name) {
		php_string(context, current, &parts[NAMED_NAME], name, NAMED_MAX_NAME_SIZE);
		if (class && !text_recall(script, class, &parts[NAMED_SCOPE])) {
			php_string(context, current, &parts[NAMED_SCOPE],
				   read_field(context, current, class, PHP_CLASS_NAME),
				   NAMED_MAX_NAME_SIZE);
			text_remember(script, class, &parts[NAMED_SCOPE]);
		}
		if (!parts[NAMED_NAME].size || (class && !parts[NAMED_SCOPE].size))
			return 0;
	} else if (function[0] == PHP_TYPE_EVAL) {
		naming->kind = PHP_CODE_EVAL;
	} else {
		naming->kind = script->walker.frame.previous ? PHP_CODE_INCLUDE : PHP_CODE_MAIN;
	}
	if (function[0] != PHP_TYPE_INTERNAL) {
		naming->start_line = FIELD(__u32, function, layout->function_start_line);
		if (!text_recall(script, file, &parts[NAMED_FILE])) {
			php_string(context, current, &parts[NAMED_FILE], file, NAMED_MAX_FILE_SIZE);
			text_remember(script, file, &parts[NAMED_FILE]);
		}
	}
	return naming_finish(context, current);
}

static __always_inline bool php_function_has_op(const struct script_scratch *script, __u64 op)
{
	const struct php_layout *layout = php_layout(script);
	const __u8 *function = script->walker.function;
	__u64 offset = op - FIELD(__u64, function, layout->function_ops);

	return offset % PHP_OP_SIZE == 0 &&
	       offset / PHP_OP_SIZE < FIELD(__u32, function, layout->function_op_count);
}

/*
 * The line of the frame that has been read, or 0. PHP keeps the running op in a register, and
 * stores it in the frame only before it calls something that may need it. Until the first such
 * call, the frame has whatever was in its place before.
 */
static __always_inline __u32 php_line(const struct script_context *context, bool current)
{
	const struct script_scratch *script = context->script;
	const struct php_walk *walk = &script->walker.walk;
	__u64 op = script->walker.frame.op;

	if (php_function_has_op(script, walk->register_op))
		op = walk->register_op;
	/* A frame that handles an exception runs a global op. The word before that has its own. */
	else if (op - walk->globals < php_layout(script)->globals_size)
		op = task_word(context->task, current, op - 8);
	if (!php_function_has_op(script, op))
		return 0;
	return line_position(task_word(context->task, current, op + PHP_OP_LINE));
}

static __always_inline void php_end_group(struct script_scratch *script)
{
	struct php_walk *walk = &script->walker.walk;

	if (walk->entered && !walk->outside)
		script_end_group(script, 0);
	walk->entered = false;
}

/*
 * A frame with no function has nothing to show. But one may stand for a chain of generators, each
 * of which delegates to the next with `yield from`. It lies within the outermost of them.
 */
static __always_inline void php_pass_placeholder(struct script_scratch *script, __u64 address)
{
	struct php_walk *walk = &script->walker.walk;
	__u64 object = script->walker.frame.object;

	if (address == object + php_layout(script)->generator_placeholder) {
		walk->generator = object;
		walk->listed = walk->unadded = 0;
	}
}

/* Lists one generator. The last of the chain is the one that runs, and has been added already. */
static __always_inline void php_list_delegator(const struct script_context *context, bool current)
{
	const struct php_layout *layout = php_layout(context->script);
	struct walker_state *state = &context->script->walker;
	struct php_walk *walk = &state->walk;
	__u64 generator = walk->generator;

	walk->generator = read_field(context, current, generator, layout->generator_delegate);
	if (!walk->generator)
		return;
	state->delegators[bounded(walk->listed++, MAX_SCRIPT_FRAMES)] =
		read_field(context, current, generator, layout->generator_frame);
	walk->unadded++;
}

/* A built-in function that C has called directly, such as at shutdown, has no loop to belong to. */
static __always_inline int php_finish(struct script_scratch *script)
{
	const struct php_walk *walk = &script->walker.walk;

	if (walk->outside)
		script_end_group_outside(script);
	else
		script->record.depth = walk->scripted;
	script_end_group(script, 0);
	return script_stop(script, SCRIPT_WHOLE);
}

/* Takes one frame. Gives 1 when the walk is over. */
static __always_inline int php_step(const struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *state = &script->walker;
	struct php_walk *walk = &state->walk;
	const struct php_frame *frame = &state->frame;
	bool delegates = walk->unadded, is_read, is_built_in;
	__u64 address = walk->next;
	__u32 line = 0;

	if (walk->generator) {
		php_list_delegator(context, current);
		return 0;
	}
	if (delegates)
		address = state->delegators[bounded(--walk->unadded, MAX_SCRIPT_FRAMES)];
	else if (!address)
		return php_finish(script);
	if (!READ_OBJECT(context, current, &state->frame, address))
		return script_stop(script, SCRIPT_BAD_FRAME);
	if (!delegates)
		walk->next = frame->previous;
	if (!frame->function) {
		php_pass_placeholder(script, address);
		return 0;
	}
	if (!delegates)
		php_end_group(script);

	is_read = frame->function == walk->function_address ||
		  php_read_function(context, current, frame->function);
	is_built_in = state->function[0] == PHP_TYPE_INTERNAL;
	/*
	 * A fiber's outermost frame has a built-in function with no name. That is a constant, in a
	 * page which the process may never have touched. Its callers are on another C stack.
	 */
	if (!is_read || (is_built_in && !*(const __u64 *)(state->function + PHP_FUNCTION_NAME))) {
		walk->function_address = 0;
		if (frame->flags & PHP_CALL_TOP && !frame->op) {
			script_end_group(script, 0);
			walk->outside = true;
			return 0;
		}
		return is_read ? 0 : script_stop(script, SCRIPT_BAD_FRAME);
	}
	if (!is_built_in && state->function[0] != PHP_TYPE_USER &&
	    state->function[0] != PHP_TYPE_EVAL)
		return script_stop(script, SCRIPT_BAD_FRAME);
	/* With OPcache, a script that includes itself is one function with two names. */
	if (frame->function != walk->function_address || !frame->previous)
		walk->function_id = php_function_id(context, current);
	walk->function_address = frame->function;
	if (!is_built_in) {
		line = php_line(context, current);
		walk->entered |= !!(frame->flags & PHP_CALL_TOP);
		walk->scripted = script->record.depth + 1;
	}
	walk->register_op = 0;
	return script_add(script, walk->function_id, line);
}

LOOP_STEP(php_step_loop, struct script_context, context)
{
	return (long)bounded(php_step(context, true), 2);
}

LOOP_STEP(php_step_other, struct script_context, context)
{
	return (long)bounded(php_step(context, false), 2);
}

static __always_inline void walker_walk(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	const struct php_layout *layout = php_layout(script);
	struct php_walk *walk = &script->walker.walk;

	*walk = (struct php_walk){ .globals = variable_address(context, current, &layout->globals),
				   .register_op = task_last_saved_register(context->task) };
	if (!task_is_first_thread(context->task))
		return;
	if (!script->has_bias) {
		script_stop(script, SCRIPT_NOT_READY);
		return;
	}
	walk->next = read_field(context, current, walk->globals, layout->globals_frame);
	/* A chain that never ends, and yet has few frames to show, is damaged. */
	script->record.end = SCRIPT_BAD_FRAME;
	bpf_loop(MAX_STEPS, current ? php_step_loop : php_step_other, context, 0);
	if (script->record.end == SCRIPT_TOO_DEEP && walk->outside)
		script_end_group_outside(script);
}
