#include "unwind/x86_64/listing.h"

#include "base/map.h"
#include "base/search.h"

/* A listing that is nearly full ends at the next padding, so that it seldom splits a function. */
static bool ends_here(const struct listing *listing, const struct node *next)
{
	size_t count = listing->nodes.count;

	if (count < MAX_NODES / 8 * 7 && listing->size < MAX_LISTED_CODE / 8 * 7)
		return false;
	return count == MAX_NODES || listing->size >= MAX_LISTED_CODE ||
	       (node_is_filler(next) &&
		listing->nodes.items[count - 1].instruction.operation == X86_RETURN);
}

u32 listing_add(struct listing *listing, const u8 *code, u32 start, u32 end)
{
	bool falls_in = false, may_run = false;
	u32 offset = start;

	while (offset < end && !(listing->status = vec_reserve(&listing->nodes, 1))) {
		struct node *node = &listing->nodes.items[listing->nodes.count];

		*node = (struct node){ .offset = offset, .target = NO_NODE };
		x86_decode_into(&node->instruction, code + (offset - start), end - offset);
		listing->is_full = ends_here(listing, node);
		if (listing->is_full)
			break;
		if (falls_in)
			node[-1].falls_through = true;
		if (node_is_filler(node) && !may_run)
			node->is_padding = true;
		if (node->instruction.operation == X86_RETURN)
			node->restore = restore_at_depth(DEPTH_AT_ENTRY);
		falls_in = x86_falls_through(&node->instruction);
		may_run = falls_in && !node->is_padding;
		listing->nodes.count++;
		listing->size += node->instruction.size;
		offset += node->instruction.size;
	}
	return offset;
}

static u32 find_within(const struct listing *listing, u32 low, u32 high, u32 offset)
{
	return (u32)search_first_not(i, low, high, listing->nodes.items[i].offset < offset);
}

u32 listing_find(const struct listing *listing, u32 offset)
{
	return find_within(listing, 0, (u32)listing->nodes.count, offset);
}

/*
 * The node at `offset`, or NULL. It is no more nodes away from `from` than it is bytes away, which
 * shortens the search for most jumps. Calls go far, but mostly to the same few places.
 */
static struct node *find_near(struct listing *listing, const struct node *from, u32 offset)
{
	u32 count = (u32)listing->nodes.count, at = (u32)(from - listing->nodes.items);
	u32 *index = &listing->recent[cache_slot(offset, RECENT_TARGET_BITS)];
	struct node *nodes = listing->nodes.items;

	if (*index < count && nodes[*index].offset == offset)
		return &nodes[*index];
	if (offset >= from->offset)
		*index = find_within(listing, at, at + MIN_OF(offset - from->offset, count - at),
				     offset);
	else
		*index = find_within(listing, at - MIN_OF(from->offset - offset, at), at, offset);
	return *index < count && nodes[*index].offset == offset ? &nodes[*index] : NULL;
}

static bool is_sp_operation(const struct node *node, enum x86_operation operation, s32 value)
{
	return node->instruction.operation == operation && node->instruction.base == DWARF_SP &&
	       node->instruction.value == value;
}

/*
 * A retpoline calls code that replaces the return address with a register and returns, or that
 * drops it and returns from the function. Such a call is a push and a jump, and the return that
 * follows the replacement is an indirect jump.
 */
static bool link_retpoline(struct node *call, struct node *target)
{
	bool replaces = is_sp_operation(target, X86_STORE, 0);
	bool drops = is_sp_operation(target, X86_ADDRESS, 8) && target->instruction.reg == DWARF_SP;

	if (!(replaces || drops) || !target->falls_through ||
	    target[1].instruction.operation != X86_RETURN)
		return false;
	if (replaces)
		target[1].restore = restore_at_depth(DEPTH_UNKNOWN);
	call->instruction.operation = X86_PUSH;
	call->is_retpoline = true;
	call->falls_through = false;
	return true;
}

static void link_node(struct listing *listing, struct node *node,
		      const struct table_builder *builder)
{
	struct x86_instruction *instruction = &node->instruction;
	u32 offset = node->offset + instruction->size + (u32)instruction->value;
	struct node *target = find_near(listing, node, offset);

	if (!target) {
		const struct unwind_rule *rule = instruction->operation == X86_JUMP
							 ? table_builder_rule_at(builder, offset)
							 : NULL;

		if (rule && rule->kind == RULE_OFFSET && rule->cfa_register == DWARF_SP)
			node->restore = restore_at_tail_call(rule->cfa_offset);
	} else if (instruction->operation == X86_ADDRESS) {
		target->is_referenced = true;
	} else if (instruction->operation == X86_CALL && target == node + 1 &&
		   target->instruction.operation == X86_POP) {
		/* An old way to read the program counter. */
		instruction->operation = X86_PUSH;
	} else {
		node->target = (u32)(target - listing->nodes.items);
		target->is_join = true;
		if (instruction->operation == X86_CALL && !link_retpoline(node, target))
			target->is_called = true;
	}
}

/* A stack probe lowers rsp a page at a time, until it equals a limit in another register. */
static void mark_probe(struct node *branch, const struct x86_instruction *compare)
{
	if (compare->operation != X86_COMPARE || branch->is_join ||
	    (compare->reg == DWARF_SP) == (compare->base == DWARF_SP))
		return;
	branch->ends_probe = true;
	branch->instruction.base = compare->reg == DWARF_SP ? compare->base : compare->reg;
}

/* A jump through the GOT is a tail call. In the PLT's first entry, two words have been pushed. */
static s32 depth_at_got_jump(const struct node *before)
{
	bool pushed = before && before->instruction.operation == X86_PUSH &&
		      before->instruction.base == X86_RIP;

	return DEPTH_AT_ENTRY + (pushed ? 16 : 0);
}

bool listing_sets_frame_pointer(const struct listing *listing, struct node *node)
{
	const struct node *next = listing_next(listing, node);

	return node->instruction.operation == X86_PUSH && node->instruction.reg == DWARF_BP &&
	       next && next->instruction.operation == X86_ADDRESS &&
	       next->instruction.reg == DWARF_BP && next->instruction.base == DWARF_SP;
}

void listing_link(struct listing *listing, const struct table_builder *builder)
{
	const struct node *before = NULL;

	vec_for_each(node, &listing->nodes) {
		u8 operation = node->instruction.operation;
		bool from_rip = node->instruction.base == X86_RIP;

		if ((operation >= X86_CALL && operation <= X86_JUMP) ||
		    (operation == X86_ADDRESS && from_rip))
			link_node(listing, node, builder);
		else if (operation == X86_JUMP_INDIRECT && from_rip)
			node->restore = restore_at_tail_call(depth_at_got_jump(before));
		if (operation == X86_BRANCH_UNLESS_EQUAL && before && before->falls_through)
			mark_probe(node, &before->instruction);
		/*
		 * A frame pointer that is set up right after padding starts a function, whatever
		 * jumps there. V8's tail calls move the return address to make room for arguments.
		 */
		if (operation == X86_PUSH && before && node_is_filler(before) &&
		    listing_sets_frame_pointer(listing, node))
			node->is_called = node->is_join = true;
		before = node;
	}
}
