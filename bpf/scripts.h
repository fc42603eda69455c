/*
 * Adding a script stack to a sample. Each runtime has an object, bpf/runtimes/NAME/NAME.bpf.c,
 * which does three things in this order:
 *   1. It defines `struct walker_state`, its working memory, and includes script_frames.h.
 *   2. It defines walker_walk(context, current), which adds the frames of the context's task and
 *      may set the record's end, and the scratch's hole and walk.stack_top. If its frames are on
 *      the native stack, it defines WALKER_ON_STACK and the functions that stretches.h lists
 * instead.
 *   3. It includes ktally.bpf.c.
 */
#pragma once

#include "bpf/interpreters.h"
#include "bpf/task.h"
#include "bpf/walk.h"

#ifdef WITH_SCRIPTS

#include "bpf/script_frames.h"
#ifdef WALKER_ON_STACK
#include "bpf/stretches.h"
#endif

#define PLACE_RUN 16

/*
 * Does some steps of the merge, each of which places a group in the native frame that holds its
 * anchor, or moves on. Gives 1 when all are done. A call for each step would cost more than the
 * step.
 */
SUBPROGRAM(int, script_place_some, struct scratch *, scratch, struct script_scratch *, script)
{
	if (!scratch || !script)
		return 1;
#pragma nounroll
	for (int i = 0; i < PLACE_RUN; i++) {
		struct script_frame *frame =
			&script->frames[bounded(script->next_script, MAX_SCRIPT_FRAMES)];
		__u32 native = script->next_native;

		if (script->next_script >= script->record.depth)
			return 1;
		if (frame->ends_group && frame->place && !frame->placed &&
		    native < script->native_depth) {
			const __u32 *bottom = &scratch->bottoms[bounded(native, MAX_USER_FRAMES)];

			if (!frame_holds_anchor(bottom[0], bottom[1], frame->place)) {
				script->next_native++;
				continue;
			}
			frame->place = native;
			frame->placed = true;
		}
		script->next_script++;
		script->hash = hash_add(script->hash + frame->code, ((const __u64 *)frame)[1]);
	}
	return 0;
}

LOOP_STEP(script_place_loop, struct script_context, context)
{
	return (long)bounded(script_place_some(context->scratch, context->script), 2);
}

/* Places the groups among the native frames that have been walked, and gives the script stack's id.
 */
static __always_inline __u64 script_define(struct scratch *scratch, struct script_scratch *script)
{
	struct script_context context = { .script = script, .scratch = scratch };
	__u64 depth, id, *seen, mark;

	if (script->record.end == SCRIPT_BAD_FRAME)
		script->record.depth = 0;
	script->next_script = script->next_native = 0;
	script->hash = hash_add(control.seed, script->record.layout << 8 | script->record.end);
	bpf_loop((MAX_SCRIPT_FRAMES + MAX_USER_FRAMES) / PLACE_RUN + 1, script_place_loop, &context,
		 0);
	id = script->hash | 1;
	mark = id + script->record.header.generation;
	seen = array_at(&stack_ids, id >> 32 & config.seen_mask);
	depth = script->record.depth;
	if (!seen || depth > MAX_SCRIPT_FRAMES)
		return SCRIPT_ID_LOST;
	if (*seen == mark)
		return id;
	script->record.header.type = RECORD_SCRIPT;
	script->record.id = id;
	/* The user stack's record follows at once, and wakes the reader if need be. */
	if (bpf_ringbuf_output(&ring, &script->record,
			       sizeof(script->record) + depth * sizeof(struct script_frame),
			       BPF_RB_NO_WAKEUP))
		return SCRIPT_ID_LOST;
	*seen = mark;
	return id;
}

/*
 * User space may not have told yet of a process that was just forked. Until either of the two calls
 * exec, its runtime lies where its parent's does. An adoptive parent has its stack elsewhere.
 */
static __always_inline void process_inherit_bias(struct script_process *process,
						 struct task_struct *task)
{
	struct task_struct *parent = KERNEL_READ(task, real_parent);
	__u32 pid = task_pid(parent);
	const struct script_process *told = bpf_map_lookup_elem(&interpreters, &pid);

	if (told && told->slot == process->slot && told->bias_source == BIAS_TOLD &&
	    KERNEL_READ(task, self_exec_id) == KERNEL_READ(parent, self_exec_id) &&
	    KERNEL_READ(task, mm, start_stack) == KERNEL_READ(parent, mm, start_stack)) {
		process->bias_source = BIAS_TOLD;
		process->bias = told->bias;
	}
}

/* Gets the scratch ready for the task's process. False if that is not this runtime's. */
static __always_inline bool script_begin(const struct script_context *context)
{
	struct script_scratch *script = context->script;
	struct script_process *process = &script->process;
	__u32 pid = context->scratch->key.pid, guess;
	const struct script_process *told = bpf_map_lookup_elem(&interpreters, &pid);
	const struct script_layout *layout;

	if (told && told->prepared) {
		*process = *told;
	} else {
		guess = told ? guess_make(told->kind, told->slot, told->bias_source)
			     : program_guess(context->task);
		process->kind = guess;
		process->slot = guess >> 8;
		process->bias_source = guess >> 16;
		process->prepared = false;
		process->bias = told ? told->bias : 0;
		if (process->bias_source == BIAS_UNKNOWN)
			process_inherit_bias(process, context->task);
	}
	layout = array_at(&layouts, process->slot);
	if (!layout || process->kind != config.runtime)
		return false;
	if (script->layout.serial != layout->serial)
		script->layout = *layout;
	script->has_bias = process->bias_source != BIAS_UNKNOWN;
	script->bias =
		process->bias_source == BIAS_OF_PROGRAM
			? KERNEL_READ(context->task, mm, start_code) - script->layout.code_start
			: process->bias;
	script->record =
		(struct script_record){ context->scratch->record.header, .layout = process->slot };
	script->seed =
		hash_add(control.seed + pid, context->scratch->record.identity + process->slot);
	script->code.pid = pid;
	script->code_bytes = script->native_depth = 0;
	return true;
}

/* Lets the next process with this executable be walked from its start. */
static __always_inline void script_remember(const struct script_context *context)
{
	const struct script_scratch *script = context->script;
	bool in_program = script->has_bias && script->bias + script->layout.code_start ==
						      KERNEL_READ(context->task, mm, start_code);

	if (!script->process.prepared)
		program_remember(context->task,
				 guess_make(script->process.kind, script->process.slot,
					    in_program ? BIAS_OF_PROGRAM : BIAS_UNKNOWN));
}

/*
 * Walks the task's script frames, and makes them part of the user stack in `scratch`. With
 * `by_tables` it walks the native frames too, as walk_stack() does.
 */
static __always_inline void script_stack_add(struct scratch *scratch, struct task_struct *task,
					     bool current, bool by_tables)
{
	struct script_scratch *script =
		array_at(&script_scratches, current ? scratch->slot : config.spare_scratch);
	struct script_context context = { script, task, scratch };

	if (!script || !script_begin(&context)) {
		/* The process has just changed. User space will walk its native frames. */
		if (by_tables)
			scratch->record.end = STACK_CONTINUES;
		return;
	}
#ifdef WALKER_ON_STACK
	/* A walk by frame pointers alone cannot say where a stretch lies. */
	if (by_tables || !current)
		stretches_walk(&context, current);
#else
	if (by_tables) {
		walk_stack(scratch);
		script->native_depth = scratch->record.depth;
		scratch->bottoms[bounded(scratch->record.depth - 1, MAX_USER_FRAMES) + 1] =
			scratch->walk.state.regs[STACK_POINTER];
	}
	walker_walk(&context, current);
	if (by_tables &&
	    walk_ends_at_top(scratch->record.end, scratch->walk.state.regs[STACK_POINTER],
			     scratch->walk.stack_top)) {
		scratch->record.end = STACK_WHOLE;
		scratch->hash = hash_add(scratch->hash, STACK_WHOLE);
	}
#endif
	if (script->record.end == SCRIPT_WHOLE && script->record.depth)
		script_remember(&context);
	scratch->record.script_id = script->record.end == SCRIPT_WHOLE && !script->record.depth
					    ? SCRIPT_ID_IDLE
					    : script_define(scratch, script);
	scratch->hash = hash_add(scratch->hash, scratch->record.script_id);
}

SUBPROGRAM(int, script_stack_add_to_chain, struct scratch *, scratch)
{
	if (scratch)
		script_stack_add(scratch, bpf_get_current_task_btf(), true, false);
	return 0;
}

SUBPROGRAM_OR_INLINE int walk_with_scripts(struct scratch *scratch)
{
	if (scratch)
		script_stack_add(scratch, bpf_get_current_task_btf(), true, true);
	return 0;
}

#else

#define script_stack_add(scratch, task, current, by_tables) ((void)0)
#define script_stack_add_to_chain(scratch) ((void)0)

SUBPROGRAM_OR_INLINE int walk_with_scripts(struct scratch *scratch)
{
	if (scratch)
		walk_stack(scratch);
	return 0;
}

#endif
