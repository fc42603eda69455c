/* What every walker of script frames needs: adding frames, hashing text, and sending code. */
#pragma once

#include "bpf/script_maps.h"

#include "bpf/copy.h"

/* A sample copies no more code than this. What is left waits for a later one. */
#define MAX_CODE_BYTES (256 << 10)
#define MAX_HASHED 512

/* A field of an object that has been read into `bytes`. */
#define FIELD(type, bytes, offset) (*(const type *)((bytes) + bounded(offset, FIELD_REACH)))

/* What a walker's steps work on. Only a program that may sleep can read a task that is not current.
 */
struct script_context {
	struct script_scratch *script;
	struct task_struct *task;
	struct scratch *scratch;
};

#ifdef BASELINE

static struct script_scratch *own_script(void)
{
	return array_at(&script_scratches, bpf_get_smp_processor_id());
}

static __always_inline __attribute__((overloadable)) bool
context_restore(struct script_context *context)
{
	*context =
		(struct script_context){ own_script(), bpf_get_current_task_btf(), own_scratch() };
	return context->script && context->scratch;
}

#endif

/*
 * Defines NAME(context, current, argument) from NAME_body(). For the current task it is a function
 * that the verifier checks only once. Such a function cannot be given another task.
 */
#define WALKER_FUNCTION(name)                                                                      \
	SUBPROGRAM(__u64, name##_current, struct script_scratch *, script, struct scratch *,       \
		   scratch, __u64, argument)                                                       \
	{                                                                                          \
		struct script_context context = { script, NULL, scratch };                         \
                                                                                                   \
		return script && scratch ? name##_body(&context, true, argument) : 0;              \
	}                                                                                          \
	static __always_inline __u64 name(const struct script_context *context, bool current,      \
					  __u64 argument)                                          \
	{                                                                                          \
		return current ? name##_current(context->script, context->scratch, argument)       \
			       : name##_body(context, false, argument);                            \
	}

/* What walker_step() has come to. See stretches.h. */
enum stretch_step {
	STRETCH_GOES_ON, /* the cursor is on another of the runtime's frames */
	STRETCH_LEFT,	 /* the cursor is on the native frame that called the stretch */
	STRETCH_LOST,	 /* the caller cannot be found, or there is no room for more frames */
};

/* Ends a walk. Gives 1, which stops a loop. */
static __always_inline int script_stop(struct script_scratch *script, enum script_end end)
{
	script->record.end = end;
	return 1;
}

/* Gives 1 if the walk is over. */
static __always_inline int script_add(struct script_scratch *script, __u64 code, __u32 position)
{
	if (script->record.depth >= MAX_SCRIPT_FRAMES)
		return script_stop(script, SCRIPT_TOO_DEEP);
	script->frames[bounded(script->record.depth++, MAX_SCRIPT_FRAMES)] =
		(struct script_frame){ .code = code, .position = position };
	return 0;
}

/* Adds a frame that has a native name, by its return address or by the leaf's pc. */
static __always_inline int script_add_native(struct script_scratch *script, __u64 address)
{
	if (script_add(script, address, 0))
		return 1;
	script->frames[bounded(script->record.depth - 1, MAX_SCRIPT_FRAMES)].native = true;
	return 0;
}

static __always_inline __u64 cursor_sp(const struct script_scratch *script)
{
	return script->stretch.cursor.regs[STACK_POINTER];
}

static __always_inline __u64 cursor_fp(const struct script_scratch *script)
{
	return script->stretch.cursor.regs[FRAME_POINTER_RULE.cfa_register];
}

/* Puts the cursor on a caller. */
static __always_inline void cursor_move(struct script_scratch *script, __u64 return_address,
					__u64 sp, __u64 fp)
{
	unwind_state_set_caller(&script->stretch.cursor, return_address, STACK_POINTER, sp,
				FRAME_POINTER_RULE.cfa_register, fp);
	script->stretch.at_leaf = false;
}

/* Makes the frames since the last group a group. There may be none. */
static __always_inline void script_end_group(struct script_scratch *script, __u64 anchor)
{
	struct script_frame *last =
		&script->frames[bounded(script->record.depth - 1, MAX_SCRIPT_FRAMES)];

	if (script->record.depth && !last->ends_group) {
		last->ends_group = true;
		last->place = anchor;
	}
}

/* The same for frames that called this native stack from another. They must be the last. */
static __always_inline void script_end_group_outside(struct script_scratch *script)
{
	struct script_frame *last =
		&script->frames[bounded(script->record.depth - 1, MAX_SCRIPT_FRAMES)];

	if (script->record.depth && !last->ends_group) {
		last->ends_group = last->placed = true;
		last->place = PLACE_OUTSIDE;
	}
}

/* Mixes `size` bytes of the text buffer, from `offset` on, into `hash`. */
SUBPROGRAM(__u64, script_hash_text, struct script_scratch *, script, __u64, hash, __u32, offset,
	   __u32, size)
{
	const __u8 *text;

	if (!script)
		return 0;
	text = script->text + bounded(offset, TEXT_REACH / 4);
	*(__u64 *)(text + bounded(size, TEXT_REACH)) = 0;
#pragma nounroll
	for (__u32 at = 0; at < MAX_HASHED && at < size; at += 8)
		hash = hash_add(hash, *(const __u64 *)(text + at));
	return hash_add(hash, size);
}

static __always_inline struct memo *memo_slot(struct script_scratch *script, __u64 address)
{
	return &script->memos[address * 0x9e3779b97f4a7c15 >> (64 - MEMO_BITS)];
}

static __always_inline bool memo_holds(const struct script_scratch *script, const struct memo *memo,
				       __u64 address)
{
	return memo->address == address && memo->time == script->record.header.time;
}

static __always_inline __u64 code_period(const struct script_scratch *script)
{
	return script->record.header.generation >> CODE_PERIOD_SHIFT;
}

static __always_inline __u64 code_mark(const struct script_scratch *script, __u64 id)
{
	return id + code_period(script);
}

static __always_inline bool code_is_sent(const struct script_scratch *script, __u64 id)
{
	const __u64 *mark = array_at(&code_ids, id >> 32 & (CODE_SLOTS - 1));

	return mark && *mark == code_mark(script, id);
}

/* Sends the first `size` bytes of the code body. Gives the id, or 0 if there is no room. */
SUBPROGRAM(__u64, code_send, struct script_scratch *, script, __u64, id, __u64, size)
{
	__u64 *mark = array_at(&code_ids, id >> 32 & (CODE_SLOTS - 1));
	__u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (!script || !mark || size > MAX_SCRIPT_CODE_SIZE)
		return 0;
	script->code_bytes += size;
	/* The ring's last quarter is kept for the records without which samples are lost. */
	if (used > config.ring_bytes / 4 * 3)
		return 0;
	script->code.header = script->record.header;
	script->code.header.type = RECORD_CODE;
	script->code.id = id;
	script->code.size = size;
	script->code.layout = script->record.layout;
	if (bpf_ringbuf_output(&ring, &script->code, sizeof(script->code) + size,
			       script->layout.urgent || used > config.ring_bytes / 8
				       ? BPF_RB_FORCE_WAKEUP
				       : BPF_RB_NO_WAKEUP))
		return 0;
	*mark = code_mark(script, id);
	return id;
}
