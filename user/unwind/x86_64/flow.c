#include "unwind/x86_64/flow.h"

#include <string.h>

#include "unwind/x86_64/backward.h"
#include "unwind/x86_64/frame.h"

/* Real code has a few thousand distinct frames. Past this limit, a new one counts as unknown. */
#define MAX_FRAMES (1U << 17)
/* How many instructions are looked at to recognise a prologue, or a way back into known code. */
#define PROLOGUE_REACH 16
#define REJOIN_REACH 64

/* Frames are numbered from 1, because 0 marks a node that has not been reached. */
enum {
	FRAME_UNKNOWN = 1,
	FRAME_ENTRY
};

static const struct frame *frame_by_id(const struct flow *flow, u32 id)
{
	return intern_data(&flow->frames, id - 1);
}

static const struct frame *frame_of(const struct flow *flow, const struct node *node)
{
	return frame_by_id(flow, node->frame);
}

static u32 add_frame(struct flow *flow, const struct frame *frame)
{
	u32 id = 0;

	if (intern_count(&flow->frames) == MAX_FRAMES)
		return intern_find(&flow->frames, frame, sizeof(*frame), &id) ? id + 1
									      : FRAME_UNKNOWN;
	if (intern_add(&flow->frames, frame, sizeof(*frame), &id) < 0) {
		flow->status = -ENOMEM;
		return FRAME_UNKNOWN;
	}
	return id + 1;
}

/* The number of `frame`, which is often still the one numbered `likely`. */
static u32 frame_id(struct flow *flow, const struct frame *frame, u32 likely)
{
	return memcmp(frame, frame_by_id(flow, likely), sizeof(*frame)) ? add_frame(flow, frame)
									: likely;
}

static u32 frame_after(struct flow *flow, u32 id, const struct x86_instruction *instruction,
		       const struct node *next)
{
	struct frame frame;

	if (!frame_may_change(frame_by_id(flow, id), instruction))
		return id;
	frame = *frame_by_id(flow, id);
	frame_apply(&frame, instruction, next->restore);
	return frame_id(flow, &frame, id);
}

/*
 * Joins `frame` with what another path has brought to the node. Tables of constants in the code
 * read as jumps to anywhere, with any frame. So where the way to the return is certain, a path that
 * fits it wins over one that does not.
 */
static void join(struct frame *frame, const struct frame *other, struct restore restore)
{
	bool fits = frame_check(frame, restore) == VERDICT_AGREES;
	bool other_fits = frame_check(other, restore) == VERDICT_AGREES;

	if (fits == other_fits || restore.is_ambiguous || restore.spans_call)
		frame_merge(frame, other);
	else if (other_fits)
		*frame = *other;
}

/*
 * Gives a node the frame that a path arrives with, and says whether its frame has changed. Where
 * paths join, a frame can be replaced once and otherwise only loses facts, so the search ends.
 */
static bool arrive(struct flow *flow, struct node *node, u32 id)
{
	bool disagrees;

	if (node->is_called)
		id = FRAME_ENTRY;
	if (id == node->frame)
		return false;
	disagrees = frame_check(frame_by_id(flow, id), node->restore) == VERDICT_DISAGREES;
	if (disagrees || (node->is_join && node->frame) ||
	    ((node->is_join || x86_is_call(&node->instruction)) &&
	     !frame_is_narrow(frame_by_id(flow, id)))) {
		struct frame frame = *frame_by_id(flow, id);

		if (disagrees)
			frame_doubt(&frame, node->restore);
		frame_narrow(&frame, node->restore);
		/* At the limit a joined frame may become unknown, and must then stay so. */
		if (node->is_join && node->frame && intern_count(&flow->frames) == MAX_FRAMES)
			frame_merge(&frame, frame_of(flow, node));
		else if (node->is_join && node->frame)
			join(&frame, frame_of(flow, node), node->restore);
		id = frame_id(flow, &frame, node->frame ?: id);
	}
	if (id == node->frame)
		return false;
	node->frame = id;
	return true;
}

static u32 index_of(const struct flow *flow, const struct node *node)
{
	return (u32)(node - flow->listing.nodes.items);
}

static void reach(struct flow *flow, struct node *node, u32 id)
{
	if (arrive(flow, node, id) && vec_push(&flow->pending, index_of(flow, node)))
		flow->status = -ENOMEM;
}

/* Carries a node's frame onward, up to a call or to where it makes no difference. */
static void follow(struct flow *flow, struct node *node)
{
	while (!x86_is_call(&node->instruction)) {
		struct node *next = listing_next(&flow->listing, node);
		struct node *target = listing_target(&flow->listing, node);
		u32 id = node->frame;

		if (next || target)
			id = frame_after(flow, id, &node->instruction, next ?: target);
		if (target && target != next)
			reach(flow, target, id);
		if (next && node->ends_probe) {
			struct x86_instruction exit = node_probe_exit(node);

			id = frame_after(flow, id, &exit, next);
		}
		if (!next || !arrive(flow, next, id))
			return;
		node = next;
	}
	if (vec_push(&flow->after_calls, index_of(flow, node)))
		flow->status = -ENOMEM;
}

/* Whether the first `count` things done to the stack all save a register or make room. */
static bool starts_prologue(const struct flow *flow, struct node *node, u32 count)
{
	for (u32 i = 0; node && i < PROLOGUE_REACH;
	     i++, node = listing_next(&flow->listing, node)) {
		s64 growth;

		if (x86_is_call(&node->instruction) || !frame_growth(&node->instruction, &growth) ||
		    growth < 0 ||
		    (node->instruction.operation == X86_PUSH &&
		     !(CALLEE_SAVED & X86_BIT(node->instruction.reg))))
			return false;
		if (growth && !--count)
			return true;
	}
	return false;
}

static bool may_be_same_frame(const struct frame *one, const struct frame *other)
{
	if (frame_has_pointer(one))
		return frame_has_pointer(other);
	return frame_check(one, restore_at_depth(frame_depth(other))) != VERDICT_DISAGREES;
}

/* Whether the code after a call belongs to the same frame. It does not if the call never returns.
 */
static bool call_returns(const struct flow *flow, struct node *call)
{
	const struct frame *frame = frame_of(flow, call);
	struct node *next = listing_next(&flow->listing, call);
	enum verdict verdict;
	u32 padding = 0;

	for (; next && next->instruction.operation == X86_NOP && padding < 16; padding++)
		next = listing_next(&flow->listing, next);
	if (!next || next->is_called)
		return false;
	if (next->frame)
		return may_be_same_frame(frame, frame_of(flow, next));
	verdict = frame_check(frame, next->restore);
	if (verdict != VERDICT_UNKNOWN)
		return verdict == VERDICT_AGREES;
	if (restore_depth(next->restore) != DEPTH_UNKNOWN)
		return restore_depth(next->restore) != DEPTH_AT_ENTRY;
	if (padding && next->is_referenced)
		return false;
	return !listing_sets_frame_pointer(&flow->listing, next) &&
	       !starts_prologue(flow, next, padding || next->is_referenced ? 1 : 3);
}

/* Jumps are certain and returns from calls are not, so all jumps are followed first. */
static void search_forward(struct flow *flow, struct node *start, u32 id)
{
	struct node *nodes = flow->listing.nodes.items;

	start->is_join = true;
	reach(flow, start, id);
	while (!flow->status && (flow->pending.count || flow->after_calls.count)) {
		struct node *call;

		if (flow->pending.count) {
			follow(flow, &nodes[flow->pending.items[--flow->pending.count]]);
			continue;
		}
		call = &nodes[flow->after_calls.items[--flow->after_calls.count]];
		if (call_returns(flow, call))
			reach(flow, call + 1, call->frame);
	}
}

/*
 * A case of a switch, or a landing pad, has the frame of the known code that it runs into, if by
 * then it has taken from the stack all that it has put there.
 */
static const struct node *find_rejoin(const struct flow *flow, struct node *node)
{
	bool called = false;
	s64 pushed = 0, growth;

	for (u32 i = 0; node && i < REJOIN_REACH; i++, node = listing_next(&flow->listing, node)) {
		const struct node *known =
			node->frame ? node : listing_target(&flow->listing, node);

		if (node->frame ? pushed : node->is_retpoline)
			return NULL;
		if (known && known->frame && !pushed)
			return called && frame_depth(frame_of(flow, known)) == DEPTH_AT_ENTRY
				       ? NULL
				       : known;
		if (!frame_growth(&node->instruction, &growth) || pushed + growth < 0)
			return NULL;
		pushed += growth;
		called |= x86_is_call(&node->instruction);
	}
	return NULL;
}

/*
 * Whether a function that started at `node` would save rsp just where the code further on restores
 * it from. The backward search misses a save whose slot is addressed through another register.
 */
static bool saves_entry_pointer(const struct flow *flow, struct node *node)
{
	struct frame frame = frame_at_entry();

	for (u32 i = 0; i < PROLOGUE_REACH && !x86_is_call(&node->instruction); i++) {
		struct node *next = listing_next(&flow->listing, node);

		if (!next || next->frame || restore_depth(next->restore) != DEPTH_UNKNOWN)
			break;
		if (frame_may_change(&frame, &node->instruction))
			frame_apply(&frame, &node->instruction, next->restore);
		if (frame_check(&frame, next->restore) == VERDICT_AGREES)
			return true;
		node = next;
	}
	return false;
}

/* A function that switches stacks gets the new stack pointer through its first two arguments. */
static bool looks_like_entry(const struct flow *flow, struct node *node)
{
	struct restore restore = node->restore;

	if (restore.kind == RESTORE_UNKNOWN)
		return starts_prologue(flow, node, 1) || node->is_referenced ||
		       node->is_retpoline || saves_entry_pointer(flow, node);
	return (restore.reg == DWARF_DI || restore.reg == DWARF_SI) &&
	       starts_prologue(flow, node, 1);
}

/*
 * The frame of code that nothing visibly leads to, or 0. `dispatch` is the last indirect jump
 * before it. That jump's frame is taken if the code returns just as that frame requires.
 */
static u32 infer_frame(const struct flow *flow, struct node *node, const struct node *dispatch)
{
	const struct node *rejoin;

	if (restore_depth(node->restore) == DEPTH_AT_ENTRY)
		return FRAME_ENTRY;
	rejoin = find_rejoin(flow, node);
	if (rejoin) {
		enum verdict verdict = frame_check(frame_of(flow, rejoin), node->restore);

		if (verdict == VERDICT_AGREES ||
		    (verdict == VERDICT_UNKNOWN && !restore_is_from_copy(node->restore)))
			return rejoin->frame;
	}
	if (dispatch && frame_check(frame_of(flow, dispatch), node->restore) == VERDICT_AGREES)
		return dispatch->frame;
	return looks_like_entry(flow, node) ? FRAME_ENTRY : 0;
}

static void search_from_unreached(struct flow *flow)
{
	const struct node *dispatch = NULL;
	bool at_start = true;

	vec_for_each(node, &flow->listing.nodes) {
		if (node_is_filler(node)) {
			at_start = true;
			continue;
		}
		if (!node->frame && at_start) {
			u32 id = infer_frame(flow, node, dispatch);

			if (id)
				search_forward(flow, node, id);
		}
		if (node->frame && node->instruction.operation == X86_JUMP_INDIRECT &&
		    frame_depth(frame_of(flow, node)) != DEPTH_AT_ENTRY)
			dispatch = node;
		at_start = node->frame || !node->falls_through;
	}
}

int flow_solve(struct flow *flow, const struct table_builder *builder)
{
	struct frame unknown = { 0 }, entry = frame_at_entry();

	add_frame(flow, &unknown);
	add_frame(flow, &entry);
	listing_link(&flow->listing, builder);
	if (flow->status || backward_search(&flow->listing))
		return -ENOMEM;
	vec_for_each(node, &flow->listing.nodes)
		if (node->is_called)
			search_forward(flow, node, FRAME_ENTRY);
	/* The second round finds the code that runs into what the first has found further on. */
	search_from_unreached(flow);
	search_from_unreached(flow);
	return flow->status;
}

/*
 * Where no path has led, the way to the return still gives the CFA, but no saved registers.
 * Padding never runs, and gets the rule of the functions around it so that their rows merge.
 */
static struct unwind_rule node_rule(const struct flow *flow, const struct node *node)
{
	struct unwind_rule rule = ENTRY_RULE;

	if (node->frame)
		return frame_rule(frame_of(flow, node), node->restore);
	if (node->is_padding)
		return rule;
	rule.cfa_offset = restore_depth(node->restore);
	rule.fp_offset = rule.base_offset = SAVED_UNKNOWN;
	rule.rare_slots = RARE_UNKNOWN;
	return rule.cfa_offset == DEPTH_UNKNOWN || node->restore.is_ambiguous ? STOP_RULE : rule;
}

static bool shares_rule(const struct node *node, const struct node *before)
{
	struct restore one = node->restore, other = before->restore;

	return node->frame && node->frame == before->frame &&
	       node->offset == before->offset + before->instruction.size &&
	       one.kind == other.kind && one.reg == other.reg && one.offset == other.offset &&
	       one.addend == other.addend;
}

void flow_emit(const struct flow *flow, struct table_builder *builder)
{
	const struct node *nodes = flow->listing.nodes.items;
	size_t count = flow->listing.nodes.count;

	for (size_t first = 0, last; first < count; first = last + 1) {
		struct unwind_rule rule = node_rule(flow, &nodes[first]);

		for (last = first; last + 1 < count && shares_rule(&nodes[last + 1], &nodes[last]);)
			last++;
		if (rule.kind != RULE_STOP)
			table_builder_add(builder, nodes[first].offset,
					  nodes[last].offset + nodes[last].instruction.size, rule);
	}
}

struct call_counts flow_count_calls(const struct flow *flow, u32 start, u32 end)
{
	u32 last = listing_find(&flow->listing, end);
	struct call_counts counts = { 0 };

	for (u32 i = listing_find(&flow->listing, start); i < last; i++) {
		const struct node *node = &flow->listing.nodes.items[i];

		if (!x86_is_call(&node->instruction) || !node->frame)
			continue;
		if (frame_has_pointer(frame_of(flow, node)))
			counts.with_pointer++;
		else if (frame_depth(frame_of(flow, node)) != DEPTH_UNKNOWN)
			counts.without++;
	}
	return counts;
}

void flow_reset(struct flow *flow)
{
	flow->listing.nodes.count = 0;
	flow->listing.size = 0;
	flow->listing.is_full = false;
	intern_free(&flow->frames);
}

void flow_free(struct flow *flow)
{
	vec_free(&flow->listing.nodes);
	intern_free(&flow->frames);
	vec_free(&flow->pending);
	vec_free(&flow->after_calls);
}
