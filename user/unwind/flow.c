#include "unwind/flow.h"

#include "unwind/frame.h"

#define NO_NODE UINT32_MAX
#define MAX_NODES (1U << 20)
#define BACKWARD_PASSES 3
#define PROLOGUE_REACH 16
#define REJOIN_REACH 64

struct flow_node {
	struct x86_instruction instruction;
	u32 offset;
	u32 target;	  /* the node that a jump or branch goes to */
	s32 needed_depth; /* what sp_depth must be for the function to return */
	struct frame frame;
	bool reached, is_called, is_referenced;
};

void flow_add_code(struct flow *flow, const u8 *code, u32 start, u32 end)
{
	for (u32 offset = start; offset < end && !flow->status && flow->nodes.count < MAX_NODES;) {
		struct flow_node node = { .offset = offset, .target = NO_NODE };

		node.instruction = x86_decode(code + (offset - start), end - offset);
		flow->status = vec_push(&flow->nodes, node);
		offset += node.instruction.size;
	}
}

static u32 first_node_from(const struct flow *flow, u32 offset)
{
	u32 low = 0, high = (u32)flow->nodes.count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (flow->nodes.items[middle].offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct flow_node *target_of(const struct flow *flow, const struct flow_node *node)
{
	return node->target == NO_NODE ? NULL : &flow->nodes.items[node->target];
}

/* The instruction that runs next unless this one branches, or NULL. */
static struct flow_node *successor(const struct flow *flow, struct flow_node *node)
{
	if (node->instruction.operation == X86_JUMP)
		return target_of(flow, node);
	if (!x86_falls_through(&node->instruction) ||
	    node + 1 == flow->nodes.items + flow->nodes.count ||
	    node[1].offset != node->offset + node->instruction.size)
		return NULL;
	return node + 1;
}

static void mark_called(struct flow_node *node)
{
	node->is_called = true;
	node->needed_depth = DEPTH_AT_ENTRY;
}

static void link_node(struct flow *flow, struct flow_node *node,
		      const struct table_builder *builder)
{
	const struct x86_instruction *instruction = &node->instruction;
	u32 offset = node->offset + instruction->size + (u32)instruction->value;
	u32 index = first_node_from(flow, offset);

	if (index == flow->nodes.count || flow->nodes.items[index].offset != offset) {
		const struct unwind_rule *rule = table_builder_rule_at(builder, offset);

		if (instruction->operation == X86_JUMP && rule && rule->kind == RULE_OFFSET &&
		    rule->cfa_register == DWARF_SP)
			node->needed_depth = frame_depth(rule->cfa_offset);
	} else if (instruction->operation == X86_CALL) {
		mark_called(&flow->nodes.items[index]);
	} else if (instruction->operation == X86_ADDRESS) {
		flow->nodes.items[index].is_referenced = true;
	} else {
		node->target = index;
	}
}

/* A jump through the GOT is a tail call; the PLT's first entry has pushed two words by then. */
static s32 depth_at_got_jump(const struct flow *flow, const struct flow_node *node)
{
	bool pushed = node > flow->nodes.items && node[-1].instruction.operation == X86_PUSH &&
		      node[-1].instruction.base == X86_RIP;

	return DEPTH_AT_ENTRY + (pushed ? 16 : 0);
}

static void link_nodes(struct flow *flow, const struct table_builder *builder)
{
	vec_for_each(node, &flow->nodes) {
		u8 operation = node->instruction.operation;
		bool from_rip = node->instruction.base == X86_RIP;

		if (operation == X86_CALL || operation == X86_BRANCH || operation == X86_JUMP ||
		    (operation == X86_ADDRESS && from_rip))
			link_node(flow, node, builder);
		else if (operation == X86_RETURN)
			node->needed_depth = DEPTH_AT_ENTRY;
		else if (operation == X86_JUMP_INDIRECT && from_rip)
			node->needed_depth = depth_at_got_jump(flow, node);
	}
}

static s32 depth_from_successors(const struct flow *flow, struct flow_node *node, bool across_calls)
{
	const struct flow_node *next = successor(flow, node), *target = target_of(flow, node);
	s32 after = next ? next->needed_depth : DEPTH_UNKNOWN;
	s64 growth;

	/* A call that never returns may be followed by anything, such as the next function. */
	if (x86_is_call(&node->instruction))
		return across_calls && after != DEPTH_AT_ENTRY ? after : DEPTH_UNKNOWN;
	if (after == DEPTH_UNKNOWN && target)
		after = target->needed_depth;
	if (after == DEPTH_UNKNOWN || !frame_growth(&node->instruction, &growth))
		return DEPTH_UNKNOWN;
	return frame_depth(after - growth);
}

static void flow_backward(struct flow *flow, bool across_calls)
{
	for (u32 pass = 0; pass < BACKWARD_PASSES; pass++) {
		for (size_t i = flow->nodes.count; i--;) {
			struct flow_node *node = &flow->nodes.items[i];

			if (node->needed_depth == DEPTH_UNKNOWN)
				node->needed_depth =
					depth_from_successors(flow, node, across_calls);
		}
	}
}

static bool contradicts(s32 depth, s32 other)
{
	return depth != DEPTH_UNKNOWN && other != DEPTH_UNKNOWN && depth != other;
}

/* Merging only ever forgets, so a node is pending five times at most. */
static void reach(struct flow *flow, struct flow_node *node, struct frame frame)
{
	if (node->is_called)
		frame = ENTRY_FRAME;
	if (contradicts(frame.sp_depth, node->needed_depth))
		frame.sp_depth = DEPTH_UNKNOWN;
	if (!node->reached)
		node->frame = frame;
	else if (!frame_merge(&node->frame, &frame))
		return;
	node->reached = true;
	if (vec_push(&flow->pending, (u32)(node - flow->nodes.items)))
		flow->status = -ENOMEM;
}

static bool is_callee_saved(u8 reg)
{
	return reg == DWARF_BX || reg == DWARF_BP || (reg >= DWARF_R8 + 4 && reg < DWARF_REGISTERS);
}

/* Whether the first `count` things done to the stack all save a register or make room. */
static bool starts_prologue(const struct flow *flow, struct flow_node *node, u32 count)
{
	for (u32 i = 0; node && i < PROLOGUE_REACH; i++, node = successor(flow, node)) {
		s64 growth;

		if (x86_is_call(&node->instruction) || !frame_growth(&node->instruction, &growth) ||
		    growth < 0 ||
		    (node->instruction.operation == X86_PUSH &&
		     !is_callee_saved(node->instruction.reg)))
			return false;
		if (growth && !--count)
			return true;
	}
	return false;
}

static bool sets_frame_pointer(const struct flow *flow, struct flow_node *node)
{
	const struct flow_node *next = successor(flow, node);

	return node->instruction.operation == X86_PUSH && node->instruction.reg == DWARF_BP &&
	       next && next->instruction.operation == X86_ADDRESS &&
	       next->instruction.reg == DWARF_BP && next->instruction.base == DWARF_SP;
}

/* Whether what follows a call belongs to the same frame. */
static bool call_returns(const struct flow *flow, struct flow_node *call)
{
	struct flow_node *next = successor(flow, call);
	u32 padding = 0;

	for (; next && next->instruction.operation == X86_NOP && padding < 16; padding++)
		next = successor(flow, next);
	if (!next || next->is_called)
		return false;
	if (next->reached)
		return frame_has_pointer(&call->frame)
			       ? frame_has_pointer(&next->frame)
			       : !contradicts(call->frame.sp_depth, next->frame.sp_depth);
	if (next->needed_depth == DEPTH_AT_ENTRY)
		return call->frame.sp_depth == DEPTH_AT_ENTRY;
	if (next->needed_depth != DEPTH_UNKNOWN)
		return !contradicts(call->frame.sp_depth, next->needed_depth);
	if (padding && next->is_referenced)
		return false;
	return !sets_frame_pointer(flow, next) &&
	       !starts_prologue(flow, next, padding || next->is_referenced ? 1 : 3);
}

static void visit(struct flow *flow, u32 index)
{
	struct flow_node *node = &flow->nodes.items[index];
	struct frame after = frame_after(node->frame, &node->instruction);
	struct flow_node *next = successor(flow, node), *target = target_of(flow, node);

	if (x86_is_call(&node->instruction)) {
		if (vec_push(&flow->after_calls, index))
			flow->status = -ENOMEM;
		return;
	}
	if (target)
		reach(flow, target, after);
	if (next)
		reach(flow, next, after);
}

/* Jumps are certain and returns from calls are not, so jumps go first. */
static void flow_forward(struct flow *flow, struct flow_node *start, struct frame frame)
{
	reach(flow, start, frame);
	while (!flow->status && (flow->pending.count || flow->after_calls.count)) {
		struct flow_node *call;

		if (flow->pending.count) {
			visit(flow, flow->pending.items[--flow->pending.count]);
			continue;
		}
		call = &flow->nodes.items[flow->after_calls.items[--flow->after_calls.count]];
		if (call_returns(flow, call))
			reach(flow, call + 1, call->frame);
	}
}

/* A switch's case or a landing pad has the frame of the code that it runs into. */
static const struct flow_node *find_rejoin(const struct flow *flow, struct flow_node *node)
{
	bool called = false;

	for (u32 i = 0; node && i < REJOIN_REACH; i++, node = successor(flow, node)) {
		const struct flow_node *known = node->reached ? node : target_of(flow, node);
		s64 growth;

		if (known && known->reached)
			return called && known->frame.sp_depth == DEPTH_AT_ENTRY ? NULL : known;
		if (!frame_growth(&node->instruction, &growth) || growth)
			return NULL;
		called |= x86_is_call(&node->instruction);
	}
	return NULL;
}

/* For code that nothing visibly leads to. `dispatch` is the last indirect jump before it. */
static bool guess_frame(const struct flow *flow, struct flow_node *node,
			const struct flow_node *dispatch, struct frame *frame)
{
	const struct flow_node *rejoin;

	*frame = ENTRY_FRAME;
	if (node->needed_depth == DEPTH_AT_ENTRY)
		return true;
	rejoin = find_rejoin(flow, node);
	if (rejoin && !contradicts(rejoin->frame.sp_depth, node->needed_depth)) {
		*frame = rejoin->frame;
		return true;
	}
	if (node->needed_depth == DEPTH_UNKNOWN)
		return starts_prologue(flow, node, 1) || node->is_referenced;
	if (!dispatch || dispatch->frame.sp_depth != node->needed_depth)
		return false;
	*frame = dispatch->frame;
	return true;
}

static bool is_filler(const struct flow_node *node)
{
	return node->instruction.operation == X86_NOP || node->instruction.operation == X86_TRAP;
}

static void start_from_guesses(struct flow *flow)
{
	const struct flow_node *dispatch = NULL;
	bool at_start = true;

	vec_for_each(node, &flow->nodes) {
		struct frame frame;

		if (is_filler(node)) {
			at_start = true;
			continue;
		}
		if (!node->reached && at_start && guess_frame(flow, node, dispatch, &frame))
			flow_forward(flow, node, frame);
		if (node->reached && node->instruction.operation == X86_JUMP_INDIRECT &&
		    node->frame.sp_depth != DEPTH_AT_ENTRY)
			dispatch = node;
		at_start = node->reached || successor(flow, node) != node + 1;
	}
}

/*
 * A frame pointer set up right after padding starts a function, whatever jumps there: V8's tail
 * calls move the return address to make room for arguments.
 */
static void mark_prologues(struct flow *flow)
{
	bool after_padding = false;

	vec_for_each(node, &flow->nodes) {
		if (after_padding && sets_frame_pointer(flow, node))
			mark_called(node);
		after_padding = is_filler(node);
	}
}

void flow_solve(struct flow *flow, const struct table_builder *builder)
{
	link_nodes(flow, builder);
	mark_prologues(flow);
	flow_backward(flow, false);
	flow_backward(flow, true);
	vec_for_each(node, &flow->nodes)
		if (node->is_called)
			flow_forward(flow, node, ENTRY_FRAME);
	start_from_guesses(flow);
	start_from_guesses(flow);
}

void flow_emit(const struct flow *flow, u32 start, u32 end, struct table_builder *builder)
{
	for (u32 i = first_node_from(flow, start), last = first_node_from(flow, end); i < last;
	     i++) {
		const struct flow_node *node = &flow->nodes.items[i];
		struct frame frame = { node->needed_depth, DEPTH_UNKNOWN, SAVED_UNKNOWN,
				       SAVED_UNKNOWN };
		struct unwind_rule rule;

		if (node->reached)
			frame = node->frame;
		else if (is_filler(node))
			frame = ENTRY_FRAME;
		rule = frame_rule(&frame);
		if (rule.kind != RULE_STOP)
			table_builder_add(builder, node->offset,
					  node->offset + node->instruction.size, rule);
	}
}

bool flow_keeps_frame_pointers(const struct flow *flow, u32 start, u32 end)
{
	u32 with = 0, without = 0;

	for (u32 i = first_node_from(flow, start), last = first_node_from(flow, end); i < last;
	     i++) {
		const struct flow_node *node = &flow->nodes.items[i];

		if (!node->reached || !x86_is_call(&node->instruction))
			continue;
		if (frame_has_pointer(&node->frame))
			with++;
		else if (node->frame.sp_depth != DEPTH_UNKNOWN)
			without++;
	}
	return with >= 16 && without <= with / 20;
}

u32 flow_end(const struct flow *flow)
{
	const struct flow_node *last =
		flow->nodes.count ? &flow->nodes.items[flow->nodes.count - 1] : NULL;

	return last ? last->offset + last->instruction.size : 0;
}

void flow_free(struct flow *flow)
{
	vec_free(&flow->nodes);
	vec_free(&flow->pending);
	vec_free(&flow->after_calls);
}
