/*
 * Walking Ruby's control frames. They lie side by side at the end of a fiber's own stack, from the
 * innermost up. The interpreter and YJIT keep them in the same way.
 */
#pragma once

#include "bpf/runtimes/ruby/code.h"
#include "bpf/runtimes/ruby/lines.h"

/* Offsets in a control frame and in an iseq's body, and indexes of words in objects. */
#define FRAME_PC 0
#define FRAME_ISEQ 16
#define FRAME_ENV 32
#define BODY_TYPE 0
#define BODY_PATH 64
#define BODY_LABEL 80
#define BODY_FIRST_LINE 88
#define ISEQ_BODY 2
#define SVAR_METHOD 1
#define METHOD_DEFINITION 2
#define METHOD_OWNER 4
#define DEFINITION_NAME 32
#define DEFINITION_SERIAL 40

/* A frame's environment ends in these three words, and the frame points to the last. */
enum env_word {
	ENV_METHOD,
	ENV_OUTER, /* with two bits of flags */
	ENV_FLAGS,
};

#define ENV_OUTERMOST 0x2 /* it is a method's, a class's or a file's, and no block's */
#define ENV_RETURNS_TO_C 0x20
#define ENV_KIND 0x7fff0001
#define KIND_METHOD 0x11110001
#define KIND_BLOCK 0x22220001
#define KIND_CLASS 0x33330001
#define KIND_TOP 0x44440001
#define KIND_C_METHOD 0x55550001
#define KIND_C_BLOCK 0x66660001
#define KIND_EVAL 0x77770001
#define KIND_RESCUE 0x78880001
#define KIND_DUMMY 0x79990001

enum body_type {
	TYPE_TOP = 0,
	TYPE_RESCUE = 4,
	TYPE_ENSURE,
	TYPE_EVAL,
	TYPE_MAIN,
};

#define MAX_BLOCK_LEVELS 64
/* Frames that are not shown take steps too. */
#define MAX_STEPS (4 * MAX_SCRIPT_FRAMES)

static __always_inline bool ruby_read_env(const struct script_context *context, bool current,
					  __u64 env)
{
	struct walker_state *walk = &context->script->walker;

	return may_be_pointer(env) &&
	       ruby_read(context, current, walk->env, sizeof(walk->env), env - 8 * ENV_FLAGS);
}

static __always_inline int ruby_leave_block(const struct script_context *context, bool current,
					    __u32 level __attribute__((unused)))
{
	const __u64 *env = context->script->walker.env;

	return env[ENV_FLAGS] & ENV_OUTERMOST ||
	       !ruby_read_env(context, current, env[ENV_OUTER] & ~3ULL);
}
RUBY_LOOP_BODY(ruby_leave_block)

/*
 * Finds the method in whose text the frame's code stands. Code outside any method has none. False
 * if that cannot be told.
 */
static __always_inline bool ruby_find_method(const struct script_context *context, bool current)
{
	struct walker_state *walk = &context->script->walker;

	if (!(walk->env[ENV_FLAGS] & ENV_OUTERMOST))
		RUBY_LOOP(MAX_BLOCK_LEVELS, ruby_leave_block, context, current);
	if (!(walk->env[ENV_FLAGS] & ENV_OUTERMOST))
		return false;
	if ((walk->env[ENV_FLAGS] & ENV_KIND) != KIND_METHOD &&
	    (walk->env[ENV_FLAGS] & ENV_KIND) != KIND_C_METHOD)
		return true;
	ruby_object(context, current, walk->env[ENV_METHOD]);
	/* A method that has used $~ or $_ has this in between. */
	if (ruby_is_imemo(context, IMEMO_SVAR))
		ruby_object(context, current, walk->object[SVAR_METHOD]);
	if (!ruby_is_imemo(context, IMEMO_METHOD))
		return false;
	walk->method.owner = walk->object[METHOD_OWNER];
	walk->method.definition = walk->object[METHOD_DEFINITION];
	return true;
}

static __always_inline bool ruby_read_body(const struct script_context *context, bool current,
					   __u64 iseq)
{
	struct walker_state *walk = &context->script->walker;
	__u64 size = bounded(ruby_layout(context->script)->body_parent, FIELD_REACH) + 8;

	if (iseq && iseq == walk->last_iseq)
		return true;
	walk->last_iseq = 0;
	ruby_object(context, current, iseq);
	if (!ruby_is_imemo(context, IMEMO_ISEQ) ||
	    !ruby_read(context, current, walk->body, size, walk->object[ISEQ_BODY]))
		return false;
	walk->last_iseq = iseq;
	return true;
}

static __always_inline __u32 ruby_body_type(const struct script_context *context)
{
	return FIELD(__u32, context->script->walker.body, BODY_TYPE);
}

/* Whether the body has the label of the code around it, as that of an eval does. */
static __always_inline bool ruby_borrows_label(const struct script_context *context)
{
	const __u8 *body = context->script->walker.body;
	__u32 type = ruby_body_type(context);

	return (type == TYPE_EVAL || type == TYPE_RESCUE || type == TYPE_ENSURE) &&
	       FIELD(__u64, body, ruby_layout(context->script)->body_parent);
}

static __always_inline int ruby_leave_eval(const struct script_context *context, bool current,
					   __u32 level __attribute__((unused)))
{
	const __u8 *body = context->script->walker.body;

	return !ruby_read_body(context, current,
			       FIELD(__u64, body, ruby_layout(context->script)->body_parent)) ||
	       !ruby_borrows_label(context);
}
RUBY_LOOP_BODY(ruby_leave_eval)

/* Notes what the body that has been read says of its code. It may leave another body in its place.
 */
static __always_inline bool ruby_note_body(const struct script_context *context, bool current)
{
	struct walker_state *walk = &context->script->walker;
	struct ruby_method *method = &walk->method;

	method->strings[RUBY_PATH] = FIELD(__u64, walk->body, BODY_PATH);
	method->first_line = FIELD(__s32, walk->body, BODY_FIRST_LINE) >>
			     (ruby_layout(context->script)->tagged_first_line & 1);
	if (ruby_borrows_label(context))
		RUBY_LOOP(MAX_BLOCK_LEVELS, ruby_leave_eval, context, current);
	method->strings[RUBY_LABEL] = FIELD(__u64, walk->body, BODY_LABEL);
	method->is_file =
		ruby_body_type(context) == TYPE_TOP || ruby_body_type(context) == TYPE_MAIN;
	return walk->last_iseq;
}

/*
 * A process numbers its definitions of methods, never uses a number again, and never changes what
 * one stands for. So what has been read for a place in one stays true. Gives 0 if there is no
 * number.
 */
static __always_inline __u64 ruby_site_key(const struct script_context *context, bool current)
{
	const struct script_scratch *script = context->script;
	const struct walker_state *walk = &script->walker;
	__u64 serial = ruby_word(context, current, walk->method.definition + DEFINITION_SERIAL);

	return serial ? hash_add(hash_add(hash_add(script->seed, serial), walk->iseq), walk->pc) | 1
		      : 0;
}

/* Gives the id of the frame at hand, or 0, and sets the line. */
static __always_inline __u64 ruby_frame_code(const struct script_context *context, bool current,
					     __u32 kind)
{
	struct walker_state *walk = &context->script->walker;
	struct ruby_method *method = &walk->method;
	struct ruby_site *site;
	__u64 id, key;

	*method = (struct ruby_method){ 0 };
	if (!ruby_find_method(context, current))
		return 0;
	key = kind == KIND_METHOD ? ruby_site_key(context, current) : 0;
	site = &walk->sites[bounded(key >> 32, RUBY_SITE_SLOTS)];
	if (key && site->key == key) {
		walk->line = site->line;
		id = ruby_id_with_owner(context, current, site->code_hash);
		if (!id || code_is_sent(context->script, id))
			return id;
	}
	if (kind == KIND_C_METHOD) {
		method->name_id = ruby_word(context, current, method->definition + DEFINITION_NAME);
	} else {
		if (!ruby_read_body(context, current, walk->iseq))
			return 0;
		walk->line = ruby_line(context, current, walk->pc);
		if (!ruby_note_body(context, current))
			return 0;
	}
	id = ruby_code_id(context, current);
	if (key && id && walk->line)
		*site = (struct ruby_site){ key, method->code_hash, walk->line };
	return id;
}

/* Gives the next control frame, or NULL. One read fetches many. */
static __always_inline const __u8 *ruby_next_frame(const struct script_context *context,
						   bool current)
{
	struct walker_state *walk = &context->script->walker;
	__u64 frame = walk->frame, size = walk->frames_end - frame;

	walk->frame += ruby_layout(context->script)->frame_size;
	if (walk->frame > walk->window_end) {
		size = bounded((size < RUBY_FRAME_WINDOW ? size : RUBY_FRAME_WINDOW) - 1,
			       RUBY_FRAME_WINDOW) +
		       1;
		walk->window_start = frame;
		walk->window_end = frame + size;
		if (walk->frame > walk->window_end ||
		    !ruby_read(context, current, walk->window, size, frame))
			return NULL;
	}
	return walk->window + bounded(frame - walk->window_start, RUBY_FRAME_WINDOW);
}

static __always_inline bool ruby_kind_has_code(__u32 kind)
{
	return kind == KIND_METHOD || kind == KIND_BLOCK || kind == KIND_CLASS ||
	       kind == KIND_TOP || kind == KIND_EVAL || kind == KIND_RESCUE;
}

/* Takes one frame. Gives 1 when the walk is over. */
static __always_inline int ruby_step(const struct script_context *context, bool current,
				     __u32 step __attribute__((unused)))
{
	struct script_scratch *script = context->script;
	struct walker_state *walk = &script->walker;
	__u32 flags, kind;
	const __u8 *frame;
	__u64 code;

	if (walk->frame == walk->frames_end)
		return script_stop(script, SCRIPT_WHOLE);
	frame = ruby_next_frame(context, current);
	if (!frame || !ruby_read_env(context, current, FIELD(__u64, frame, FRAME_ENV)))
		return script_stop(script, SCRIPT_BAD_FRAME);
	flags = walk->env[ENV_FLAGS];
	kind = flags & ENV_KIND;
	walk->pc = FIELD(__u64, frame, FRAME_PC);
	walk->iseq = FIELD(__u64, frame, FRAME_ISEQ);
	walk->line = 0;
	/* These are in no backtrace. A file's frame without a pc is that of an extension's Init. */
	if (kind == KIND_DUMMY || kind == KIND_C_BLOCK || (kind == KIND_TOP && !walk->pc))
		return 0;
	if (kind != KIND_C_METHOD && !ruby_kind_has_code(kind))
		return script_stop(script, SCRIPT_BAD_FRAME);
	/* A rescue or ensure clause has a frame of its own, but is shown as a line of its method.
	 */
	if (kind != KIND_RESCUE) {
		code = ruby_frame_code(context, current, kind);
		if (script_add(script, code, walk->in_rescue ? walk->rescue_line : walk->line))
			return 1;
	} else if (!walk->in_rescue) {
		walk->rescue_line = ruby_read_body(context, current, walk->iseq)
					    ? ruby_line(context, current, walk->pc)
					    : 0;
	}
	walk->in_rescue = kind == KIND_RESCUE;
	if (flags & ENV_RETURNS_TO_C && kind != KIND_C_METHOD) {
		script_end_group(script, 0);
		walk->last_group = script->record.depth;
	}
	return 0;
}
RUBY_LOOP_BODY(ruby_step)

/*
 * Groups are paired with the calls of the interpreter's loop. But a thread or fiber may start with
 * methods in C, which no such call runs. They join the outermost group. If there is none, they go
 * to the native frame that has last set a jump buffer.
 */
static __always_inline void ruby_place_outermost(struct script_scratch *script)
{
	const struct walker_state *walk = &script->walker;

	if (walk->last_group == script->record.depth)
		return;
	if (walk->last_group)
		script->frames[bounded(walk->last_group - 1, MAX_SCRIPT_FRAMES)].ends_group = false;
	script_end_group(script, walk->last_group ? 0 : walk->tag);
}

/* Sets out from the execution context that has been read. */
static __always_inline void ruby_begin(const struct script_context *context)
{
	struct walker_state *walk = &context->script->walker;
	struct address_range stack = ruby_stack(walk);

	__builtin_memset(walk, 0, __builtin_offsetof(struct walker_state, process));
	walk->frame = FIELD(__u64, walk->bytes, CONTEXT_FRAME);
	walk->frames_end = stack.start + stack.size;
	walk->tag = FIELD(__u64, walk->bytes, CONTEXT_TAG);
	walk->thread = FIELD(__u64, walk->bytes, CONTEXT_THREAD);
	context->scratch->walk.stack_top = ruby_machine(context->script)->top;
	/* Up to 3.2, a thread's own stack is a megabyte in one of its first native frames. */
	context->scratch->hole = stack;
}

static __always_inline void walker_walk(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct walker_state *walk = &script->walker;
	struct ruby_process *known =
		&walk->processes[bounded(script->seed >> 32, RUBY_PROCESS_SLOTS)];

	if (known->seed != script->seed)
		*known = (struct ruby_process){ .seed = script->seed };
	walk->process = *known;
	if (ruby_find_context(context, current)) {
		ruby_begin(context);
		ruby_find_symbols(context, current);
		script->record.end = SCRIPT_TOO_DEEP; /* if the steps run out */
		RUBY_LOOP(MAX_STEPS, ruby_step, context, current);
		if (script->record.end == SCRIPT_WHOLE)
			ruby_place_outermost(script);
	}
	*known = walk->process;
}
