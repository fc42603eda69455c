#include "unwind/arm64/analysis.h"

#include "unwind/arm64/flow.h"
#include "unwind/arm64/stubs.h"
#include "unwind/gaps.h"

/* One stretch bounds the memory, which is nine times its size. All of them bound the time. */
#define MAX_STRETCH (4U << 20)
#define MAX_CODE_READ (32U << 20)
/* Most gaps are a few bytes between two functions, so one read serves many. */
#define LEAST_READ (64U << 10)

struct analysis {
	const struct image *image;
	struct table_builder *builder;
	struct code_map map;
	struct flow flow;
	VEC(u8) buffer;
	struct span buffered;
	u32 budget;
	u64 calls_with_record, calls_without;
};

/* Gives the code of a span of at most MAX_STRETCH bytes, until the next call; or NULL. */
static const u8 *read_code(struct analysis *analysis, struct span span)
{
	struct span *have = &analysis->buffered;
	u32 size = span.end - span.start;

	if (span.start >= have->start && span.end <= have->end)
		return analysis->buffer.items + (span.start - have->start);
	*have = (struct span){ 0 };
	if (vec_reserve(&analysis->buffer, MAX_OF(size, LEAST_READ))) {
		analysis->builder->status = -ENOMEM;
		return NULL;
	}
	if (size < LEAST_READ && span.start < UINT32_MAX - LEAST_READ &&
	    image_copy(analysis->image, span.start, LEAST_READ, analysis->buffer.items))
		size = LEAST_READ;
	else if (!image_copy(analysis->image, span.start, size, analysis->buffer.items))
		return NULL;
	*have = (struct span){ span.start, span.start + size };
	return analysis->buffer.items;
}

/* Cuts a span to whole instructions and to the limits. False if nothing is left of it. */
static bool take_stretch(struct analysis *analysis, struct span *span)
{
	u32 start = span->start + -span->start % INSTRUCTION_SIZE;
	u32 size = start >= span->start && start < span->end ? span->end - start : 0;

	size = MIN_OF(MIN_OF(size, MAX_STRETCH), analysis->budget) & -INSTRUCTION_SIZE;
	if (!size)
		return false;
	analysis->budget -= size;
	*span = (struct span){ start, start + size };
	return true;
}

static struct a64_instruction instruction_at(const u8 *code, u32 index)
{
	return a64_decode(a64_word(code + (size_t)index * INSTRUCTION_SIZE));
}

static void add_instruction(struct analysis *analysis, u32 index, struct unwind_rule rule)
{
	u32 offset = analysis->flow.start + index * INSTRUCTION_SIZE;

	table_builder_add(analysis->builder, offset, offset + INSTRUCTION_SIZE, rule);
}

/* Whether a function starts as called, and is not the rarely run part of another one. */
static bool starts_without_frame(const struct table_builder *builder, u32 start)
{
	const struct unwind_rule *rule = table_builder_rule_at(builder, start);

	return rule && rule->kind == RULE_OFFSET && !rule->cfa_offset &&
	       rule->flags == RULE_RA_IN_OTHER && rule->cfa_register == DWARF_SP;
}

/* Whether an epilogue has given back a part of the frame that the CFI still counts. */
static bool has_shrunk(const struct analysis *analysis, u32 index, const struct frame *frame)
{
	const struct unwind_rule *rule = table_builder_rule_at(
		analysis->builder, analysis->flow.start + index * INSTRUCTION_SIZE);
	struct a64_instruction next = instruction_at(analysis->flow.code, index);

	return rule && rule->kind == RULE_OFFSET && rule->cfa_register == DWARF_SP &&
	       frame->sp != DEPTH_UNKNOWN && frame->sp < rule->cfa_offset && !a64_is_call(&next);
}

/*
 * Before version 15, LLVM describes a prologue only at its end, and an epilogue not at all. There
 * the code says more than the CFI. At calls the CFI stays, since exceptions depend on it.
 */
static void mend_function(struct analysis *analysis, struct span function)
{
	struct flow *flow = &analysis->flow;
	const u8 *code;

	if (!starts_without_frame(analysis->builder, function.start) ||
	    !take_stretch(analysis, &function) || !(code = read_code(analysis, function)))
		return;
	a64_flow_begin(flow, analysis->builder, code, function);
	a64_flow_solve_function(flow);
	for (u32 i = 0; i < flow->count; i++) {
		const struct frame *frame = a64_flow_frame(flow, i);
		struct unwind_rule rule;

		/* Once x30 has been used for something else, the prologue is over. */
		if (!frame || (frame->ra_register != DWARF_LR && !has_shrunk(analysis, i, frame)))
			continue;
		rule = a64_frame_rule(frame);
		if (rule.kind != RULE_STOP)
			add_instruction(analysis, i, rule);
	}
}

static void add_flow(struct analysis *analysis, const u8 *code, struct span gap)
{
	struct flow *flow = &analysis->flow;

	a64_flow_begin(flow, analysis->builder, code, gap);
	a64_flow_solve_all(flow);
	for (u32 i = 0; i < flow->count; i++) {
		const struct frame *frame = a64_flow_frame(flow, i);
		struct a64_instruction next = instruction_at(code, i);

		/* Padding gets the rule that its neighbours have, which saves two rows. */
		if (frame || next.operation == A64_PADDING || next.operation == A64_TRAP)
			add_instruction(analysis, i, frame ? a64_frame_rule(frame) : ENTRY_RULE);
		if (frame && a64_is_call(&next))
			++*(frame->fp == frame->fp_slot ? &analysis->calls_with_record
							: &analysis->calls_without);
	}
}

static void add_stubs(struct analysis *analysis, const u8 *code, struct span gap)
{
	a64_add_stubs(analysis->image, code, gap, analysis->builder);
}

/* Shows `add` each gap, within the budget. Gives the offset at which the budget has run out. */
static u32 for_each_gap(struct analysis *analysis,
			void (*add)(struct analysis *analysis, const u8 *code, struct span gap))
{
	struct span gap = { 0 };

	analysis->budget = MAX_CODE_READ;
	while (analysis->budget && !analysis->builder->status &&
	       gaps_next(&analysis->map, analysis->builder, &gap)) {
		const u8 *code = take_stretch(analysis, &gap) ? read_code(analysis, gap) : NULL;

		if (code)
			add(analysis, code, gap);
	}
	return gap.end;
}

/* A program that keeps frame records and has no CFI, such as Chromium, can be very large. */
static void add_unread(struct analysis *analysis, u32 start)
{
	struct span gap = { .end = start };

	if (analysis->budget || analysis->calls_without > analysis->calls_with_record / 20)
		return;
	while (gaps_next(&analysis->map, analysis->builder, &gap))
		table_builder_add(analysis->builder, gap.start, gap.end, FRAME_POINTER_RULE);
}

void a64_analyse_code(const struct image *image, struct table_builder *builder)
{
	struct analysis analysis = { image, builder, .budget = MAX_CODE_READ };

	code_map_read(&analysis.map, image);
	vec_for_each(function, &builder->coarse)
		mend_function(&analysis, *function);
	table_builder_end_revision(builder);
	a64_correct_cfi(image, builder);
	for_each_gap(&analysis, add_stubs);
	table_builder_end_revision(builder);
	add_unread(&analysis, for_each_gap(&analysis, add_flow));
	table_builder_end_layer(builder);
	if (analysis.flow.status)
		builder->status = analysis.flow.status;
	a64_flow_free(&analysis.flow);
	vec_free(&analysis.buffer);
}
