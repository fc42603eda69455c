/*
 * Walking a runtime whose frames are on the native stack. A *stretch* is a run of its frames
 * between two native ones. The native walk hands each stretch to the walker, and keeps one frame
 * that stands for it. If the native walk stops short of the root, the walker finds the remaining
 * stretches by itself, and each gets a bridge by which user space can finish the walk.
 *
 * The runtime defines these. All but walker_owns() take (context, current).
 *   walker_begin  Comes first in each walk. False if the thread is to get only native frames.
 *   walker_owns   (context): is the frame in context->scratch->walk.state the runtime's?
 *   walker_step   Adds the frames at the cursor and moves it on. Gives an enum stretch_step.
 *   walker_find   Moves the cursor to the innermost stretch that is not below it on the stack.
 *                 False if there is none.
 */
#pragma once

#include "bpf/script_frames.h"
#include "bpf/walk.h"

/* Each native frame takes a round, and a stretch takes one for each of its frames. */
#define MAX_ROUNDS (MAX_USER_FRAMES + 2 * MAX_SCRIPT_FRAMES)

SUBPROGRAM(int, state_fetch_saved_current, struct scratch *, scratch)
{
	if (scratch)
		state_fetch_saved(&scratch->walk.state);
	return 0;
}

static __always_inline void stretch_open(struct script_scratch *script)
{
	script->stretch.crossing = true;
	script->stretch.first = script->record.depth;
}

/* Makes the stretch's frames a group. `place` is a native frame's index, or else an anchor. */
static __always_inline void stretch_close(struct script_scratch *script, __u32 place, bool placed)
{
	struct script_frame *last =
		&script->frames[bounded(script->record.depth - 1, MAX_SCRIPT_FRAMES)];

	script->stretch.crossing = false;
	if (script->record.depth == script->stretch.first)
		return;
	last->ends_group = last->replaces = true;
	last->place = place;
	last->placed = placed;
}

/* The native walk has come to one of the runtime's frames. */
static __always_inline void stretch_enter(const struct script_context *context)
{
	struct script_scratch *script = context->script;
	struct scratch *scratch = context->scratch;

	state_fetch_saved_current(scratch);
	script->stretch.cursor = scratch->walk.state;
	script->stretch.at_leaf = !scratch->record.depth;
	frame_add(scratch, scratch->walk.state.pc + !script->stretch.at_leaf);
	if (!scratch->record.stretch_depth)
		scratch->record.stretch_depth = scratch->record.depth;
	stretch_open(script);
}

/* Gives the walk back to the native side. Gives 1 if it is over. */
static __always_inline int stretch_leave(const struct script_context *context, bool lost)
{
	struct script_scratch *script = context->script;
	struct scratch *scratch = context->scratch;

	stretch_close(script, scratch->record.depth - 1, true);
	scratch->walk.state = script->stretch.cursor;
	if (lost)
		scratch->record.end =
			script->record.end == SCRIPT_TOO_DEEP ? STACK_TOO_DEEP : STACK_BAD_FRAME;
	return lost;
}

static __always_inline struct unwind_bridge *next_bridge(struct scratch *scratch)
{
	return &scratch->walk.bridges[bounded(scratch->walk.bridge_count, MAX_BRIDGES)];
}

/* Ends a stretch that the walker has found by itself. Gives 1 if the walk is over. */
static __always_inline int stretch_bridge(const struct script_context *context, bool lost)
{
	struct script_scratch *script = context->script;
	struct unwind_bridge *bridge = next_bridge(context->scratch);

	lost |= ++context->scratch->walk.bridge_count >= MAX_BRIDGES ||
		cursor_sp(script) <= bridge->low;
	/* The anchor must lie within the bridge, however short that is. */
	bridge->sp = cursor_sp(script) > bridge->low ? cursor_sp(script) : bridge->low + 8;
	bridge->fp = cursor_fp(script);
	bridge->return_address = lost ? 0 : script->stretch.cursor.pc + 1;
	stretch_close(script, bridge->sp - 1, false);
	return lost;
}

/* Takes one native frame, or finds that the native walk is over. Gives 1 if all is done. */
static __always_inline int stretch_walk_native(const struct script_context *context)
{
	struct scratch *scratch = context->scratch;

	if (scratch->record.depth >= MAX_USER_FRAMES) {
		scratch->record.end = STACK_TOO_DEEP;
		return 1;
	}
	if (walker_owns(context)) {
		stretch_enter(context);
		return 0;
	}
	if (!walk_frame_carefully(scratch))
		return 0;
	if (scratch->record.end == STACK_WHOLE)
		return 1;
	state_fetch_saved_current(scratch);
	context->script->stretch.cursor = scratch->walk.state;
	context->script->stretch.at_leaf = !scratch->record.depth;
	context->script->stretch.finding = true;
	return 0;
}

/* Gives 1 when the walk is over. */
static __always_inline int stretch_round(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	enum stretch_step step;

	if (script->stretch.crossing) {
		step = walker_step(context, current);
		if (step == STRETCH_GOES_ON)
			return 0;
		return script->stretch.finding ? stretch_bridge(context, step == STRETCH_LOST)
					       : stretch_leave(context, step == STRETCH_LOST);
	}
	if (current && !script->stretch.finding)
		return stretch_walk_native(context);
	if (!walker_find(context, current))
		return 1;
	next_bridge(context->scratch)->low = cursor_sp(script);
	stretch_open(script);
	return 0;
}

LOOP_STEP(stretch_loop, struct script_context, context)
{
	return loop_result(stretch_round(context, true));
}

LOOP_STEP(stretch_loop_other, struct script_context, context)
{
	return loop_result(stretch_round(context, false));
}

/* For the current task, it leaves the native walk as walk_stack() does. */
static __always_inline void stretches_walk(struct script_context *context, bool current)
{
	struct script_scratch *script = context->script;
	struct scratch *scratch = context->scratch;

	/* With no table, the native side stops at its first frame. No table has this id. */
	if (current && !walk_begin(scratch))
		scratch->table = (struct process_table){ .id = ~0U };
	script->stretch.cursor = scratch->walk.state;
	script->stretch.at_leaf = true;
	script->stretch.crossing = false;
	script->stretch.finding = !current;
	if (!walker_begin(context, current)) {
		if (current)
			walk_stack(scratch);
		return;
	}
	bpf_loop(MAX_ROUNDS, current ? stretch_loop : stretch_loop_other, context, 0);
	if (script->stretch.crossing && script->stretch.finding)
		stretch_bridge(context, true);
	else if (script->stretch.crossing)
		stretch_leave(context, true);
}
