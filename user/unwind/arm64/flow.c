#include "unwind/arm64/flow.h"

#include <string.h>

/* Pieces that are given up, and frames that lose a fact, make it read an instruction again. */
#define STEPS_PER_INSTRUCTION 16
#define WAS_UNREACHED (1U << 31)

enum mark {
	MARK_REACHED = 1 << 0,
	MARK_CALLED = 1 << 1,
};

static struct a64_instruction instruction_at(const struct flow *flow, u32 index)
{
	return a64_decode(a64_word(flow->code + (size_t)index * INSTRUCTION_SIZE));
}

static s64 target_of(const struct a64_instruction *instruction, u32 index)
{
	return index + instruction->value / INSTRUCTION_SIZE;
}

static bool is_inside(const struct flow *flow, s64 index)
{
	return index >= 0 && index < flow->count;
}

/* A jump out of the stretch is a tail call, unless it leads into the middle of a function. */
static bool may_leave(const struct flow *flow, s64 index, const struct frame *frame)
{
	s64 offset = flow->start + index * INSTRUCTION_SIZE;
	const struct unwind_rule *rule =
		offset == (u32)offset ? table_builder_rule_at(flow->builder, (u32)offset) : NULL;
	bool has_frame = rule && rule->kind == RULE_OFFSET && !(rule->flags & RULE_RA_IN_OTHER);

	return frame->sp == DEPTH_UNKNOWN || has_frame == (frame->sp > 0);
}

/* Lets `frame` flow into an instruction. False if that contradicts what is known there. */
static bool reach(struct flow *flow, s64 index, const struct frame *frame)
{
	struct frame met = *frame;
	struct flow_place old = { (u32)index | WAS_UNREACHED, met };

	if (!is_inside(flow, index))
		return may_leave(flow, index, frame);
	if (flow->marks.items[index] & MARK_REACHED) {
		old = (struct flow_place){ (u32)index, flow->frames.items[index] };
		met = old.frame;
		if (!a64_frame_meet(&met, frame))
			return false;
		if (!memcmp(&met, &old.frame, sizeof(met)))
			return true;
	}
	if (vec_push(&flow->undo, old) || vec_push(&flow->pending, (u32)index)) {
		flow->status = -ENOMEM;
		return false;
	}
	flow->marks.items[index] |= MARK_REACHED;
	flow->frames.items[index] = met;
	return true;
}

/* GCC makes a tail call through a pointer by copying that to x16. */
static bool is_tail_call(const struct flow *flow, u32 index, const struct a64_instruction *jump)
{
	struct a64_instruction copy;

	if (jump->operation != A64_JUMP_REGISTER || jump->base != DWARF_X16 || !index)
		return false;
	copy = instruction_at(flow, index - 1);
	return copy.operation == A64_ADD && copy.first == DWARF_X16 && !copy.value;
}

static bool visit(struct flow *flow, u32 index)
{
	struct a64_instruction next = instruction_at(flow, index);
	struct frame frame = flow->frames.items[index];

	if (!a64_frame_apply(&frame, &next) ||
	    (frame.link_is_stale && is_tail_call(flow, index, &next)))
		return false;
	if (a64_is_call(&next)) {
		if (vec_push(&flow->calls, index))
			flow->status = -ENOMEM;
		return !flow->status;
	}
	if ((next.operation == A64_BRANCH || next.operation == A64_JUMP) &&
	    !reach(flow, target_of(&next, index), &frame))
		return false;
	return !a64_falls_through(&next) || index + 1 == flow->count ||
	       reach(flow, index + 1, &frame);
}

/* Adds the piece that starts at `index` with this frame, or else changes nothing. */
static bool try_piece(struct flow *flow, u32 index, struct frame frame)
{
	size_t calls = flow->calls.count;
	bool holds;

	flow->undo.count = flow->pending.count = 0;
	holds = reach(flow, index, &frame);
	while (holds && flow->pending.count) {
		holds = flow->steps_left && visit(flow, flow->pending.items[--flow->pending.count]);
		flow->steps_left -= !!flow->steps_left;
	}
	if (holds)
		return true;
	flow->calls.count = calls;
	while (flow->undo.count) {
		const struct flow_place *old = &flow->undo.items[--flow->undo.count];

		if (old->index & WAS_UNREACHED)
			flow->marks.items[old->index & ~WAS_UNREACHED] &= (u8)~MARK_REACHED;
		else
			flow->frames.items[old->index] = old->frame;
	}
	return false;
}

/* Tries a piece, and then what follows each call. If that fails, the call does not return. */
static bool try_from(struct flow *flow, u32 index, struct frame frame)
{
	if (!try_piece(flow, index, frame))
		return false;
	for (size_t i = 0; i < flow->calls.count; i++) {
		u32 call = flow->calls.items[i];
		struct a64_instruction instruction = instruction_at(flow, call);

		frame = flow->frames.items[call];
		if (call + 1 < flow->count && !(flow->marks.items[call + 1] & MARK_CALLED) &&
		    a64_frame_apply(&frame, &instruction))
			try_piece(flow, call + 1, frame);
	}
	flow->calls.count = 0;
	return true;
}

/* Whether the instruction may jump through a table. Stubs and tail calls use x16 and x17. */
static bool is_dispatch(const struct a64_instruction *instruction, const struct frame *frame)
{
	return instruction->operation == A64_JUMP_REGISTER && !frame_is_empty(frame) &&
	       (frame->ra_register != DWARF_LR ||
		(instruction->base != DWARF_X16 && instruction->base != DWARF_X17));
}

/*
 * Tries the code that no direct jump leads to. It is a case of a jump table in the function before
 * it, or another function. A function that is taken for a case soon gives itself away, by saving
 * x30 or by returning.
 */
static void sweep(struct flow *flow, bool has_more_functions)
{
	struct frame body = ENTRY_FRAME;
	bool may_start = true, dispatches = false;

	for (u32 i = 0; i < flow->count && flow->steps_left && !flow->status; i++) {
		struct a64_instruction next = instruction_at(flow, i);
		u8 *mark = &flow->marks.items[i];
		bool is_filler = next.operation == A64_PADDING || next.operation == A64_TRAP;

		if (*mark & MARK_CALLED) {
			dispatches = false;
			may_start = true;
		}
		if (!(*mark & MARK_REACHED) && may_start && !is_filler &&
		    !(dispatches && try_from(flow, i, body)) && has_more_functions &&
		    try_from(flow, i, ENTRY_FRAME))
			dispatches = false;
		if (*mark & MARK_REACHED && is_dispatch(&next, &flow->frames.items[i])) {
			body = flow->frames.items[i];
			dispatches = true;
		}
		/* The rest of a piece that was given up is no better a start. */
		if (*mark & MARK_REACHED || !a64_falls_through(&next))
			may_start = true;
		else if (!is_filler)
			may_start = a64_is_call(&next);
	}
}

void a64_flow_begin(struct flow *flow, const struct table_builder *builder, const u8 *code,
		    struct span span)
{
	flow->builder = builder;
	flow->code = code;
	flow->start = span.start;
	flow->count = (span.end - span.start) / INSTRUCTION_SIZE;
	flow->steps_left = (u64)flow->count * STEPS_PER_INSTRUCTION;
	if (vec_reserve(&flow->marks, flow->count + 1) ||
	    vec_reserve(&flow->frames, flow->count + 1)) {
		flow->status = -ENOMEM;
		flow->count = 0;
		return;
	}
	memset(flow->marks.items, 0, flow->count);
}

void a64_flow_solve_function(struct flow *flow)
{
	if (flow->count && try_from(flow, 0, ENTRY_FRAME))
		sweep(flow, false);
}

void a64_flow_solve_all(struct flow *flow)
{
	for (u32 i = 0; i < flow->count; i++) {
		u32 word = a64_word(flow->code + (size_t)i * INSTRUCTION_SIZE);
		struct a64_instruction call;

		if (word >> 26 != 0x25)
			continue;
		call = a64_decode(word);
		if (is_inside(flow, target_of(&call, i)))
			flow->marks.items[target_of(&call, i)] |= MARK_CALLED;
	}
	for (u32 i = 0; i < flow->count && !flow->status; i++)
		if (flow->marks.items[i] == MARK_CALLED)
			try_from(flow, i, ENTRY_FRAME);
	sweep(flow, true);
}

const struct frame *a64_flow_frame(const struct flow *flow, u32 index)
{
	return flow->marks.items[index] & MARK_REACHED ? &flow->frames.items[index] : NULL;
}

void a64_flow_free(struct flow *flow)
{
	vec_free(&flow->marks);
	vec_free(&flow->frames);
	vec_free(&flow->pending);
	vec_free(&flow->undo);
	vec_free(&flow->calls);
}
