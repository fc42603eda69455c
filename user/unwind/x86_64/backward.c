#include "unwind/x86_64/backward.h"

#include <string.h>

/* Of the nodes that jump to a node or call it, the first; and of those with its target, the next.
 */
struct sources {
	u32 first, next;
};

struct search {
	struct listing *listing;
	struct sources *sources; /* for each node */
	VEC(u32) found;		 /* nodes whose sources have yet to be tried */
	VEC(u32) starts;	 /* nodes that are known from the outset */
	VEC(u32) calls;
	bool across_calls;
	int status;
};

static struct restore restore_on_entering(const struct node *node)
{
	if (!node)
		return restore_at_depth(DEPTH_UNKNOWN);
	if (node->is_called && restore_depth(node->restore) != DEPTH_AT_ENTRY)
		return restore_at_tail_call(DEPTH_AT_ENTRY);
	return node->restore;
}

/*
 * A call that never returns may be followed by the next function. So where the code after a call
 * has an empty frame, which only hand-written code calls with, there must be more evidence.
 */
static bool is_seen_to_return(const struct listing *listing, const struct node *call)
{
	struct restore callee;

	if (call[1].is_called || call[1].is_referenced)
		return false;
	if (call->instruction.operation == X86_CALL_INDIRECT)
		return call->instruction.base != X86_RIP && !node_is_filler(call + 1);
	if (call->target == NO_NODE)
		return false;
	callee = listing->nodes.items[call->target].restore;
	return restore_depth(callee) == DEPTH_AT_ENTRY && !callee.ends_in_jump;
}

static struct restore restore_at_call(const struct listing *listing, struct node *call)
{
	struct restore after = restore_on_entering(listing_next(listing, call));

	if (restore_depth(after) == DEPTH_AT_ENTRY && !is_seen_to_return(listing, call))
		return restore_at_depth(DEPTH_UNKNOWN);
	after.spans_call = true;
	return after;
}

static struct restore find_restore(const struct listing *listing, struct node *node,
				   bool across_calls)
{
	struct restore after;

	if (x86_is_call(&node->instruction))
		return across_calls ? restore_at_call(listing, node) : node->restore;
	after = restore_on_entering(listing_next(listing, node));
	if (node->ends_probe) {
		struct x86_instruction exit = node_probe_exit(node);

		return restore_before(after, &exit);
	}
	if (after.kind == RESTORE_UNKNOWN)
		after = restore_on_entering(listing_target(listing, node));
	return restore_before(after, &node->instruction);
}

/* Says whether the node was unknown and is known now. */
static bool settle(struct search *search, struct node *node)
{
	if (node->restore.kind != RESTORE_UNKNOWN)
		return false;
	node->restore = find_restore(search->listing, node, search->across_calls);
	return node->restore.kind != RESTORE_UNKNOWN;
}

/* Goes back from a known node along all paths that lead to it. Each node is settled only once. */
static void spread(struct search *search, u32 index)
{
	struct node *nodes = search->listing->nodes.items;

	for (;;) {
		for (u32 i = search->sources[index].first; i != NO_NODE;
		     i = search->sources[i].next)
			if (settle(search, &nodes[i]) && vec_push(&search->found, i))
				search->status = -ENOMEM;
		if (index && nodes[index - 1].falls_through && settle(search, &nodes[index - 1]))
			index--;
		else if (search->found.count)
			index = search->found.items[--search->found.count];
		else
			return;
	}
}

/*
 * The cases of a jump table follow the jump. No function starts by relying on a copy of rsp, so
 * code that does is taken to be such a case. The forward search checks this before it is used.
 */
static void cross_tables(struct search *search)
{
	struct node *nodes = search->listing->nodes.items;
	struct restore next_case = { 0 };

	for (u32 i = (u32)search->listing->nodes.count; i-- > 1;) {
		struct node *node = &nodes[i];

		if (node->instruction.operation == X86_JUMP_INDIRECT &&
		    node->restore.kind == RESTORE_UNKNOWN && restore_is_from_copy(next_case)) {
			node->restore = next_case;
			spread(search, i);
		}
		if (node->is_called ||
		    (!node[-1].falls_through && node->restore.kind != RESTORE_UNKNOWN))
			next_case = restore_on_entering(node);
	}
}

static bool conflict(struct restore one, struct restore other)
{
	return one.kind != RESTORE_UNKNOWN && one.kind == other.kind && one.reg == other.reg &&
	       (one.offset != other.offset || one.addend != other.addend);
}

static void mark_one(struct search *search, u32 index)
{
	struct restore *restore = &search->listing->nodes.items[index].restore;

	if (restore->is_ambiguous || restore_depth(*restore) == DEPTH_UNKNOWN)
		return;
	restore->is_ambiguous = true;
	search->status |= vec_push(&search->found, index);
}

/*
 * Where the two ways from a branch need different depths, as in a loop that pushes, the depth that
 * was found holds for only one of them. The same is true of all the code that leads there.
 */
static void mark_ambiguous(struct search *search)
{
	struct node *nodes = search->listing->nodes.items;

	for (u32 i = 0; i < search->listing->nodes.count; i++)
		if (nodes[i].target != NO_NODE && nodes[i].falls_through &&
		    !x86_is_call(&nodes[i].instruction) &&
		    conflict(nodes[i + 1].restore, nodes[nodes[i].target].restore))
			mark_one(search, i);
	while (search->found.count) {
		u32 index = search->found.items[--search->found.count];

		if (nodes[index].is_called)
			continue;
		for (u32 i = search->sources[index].first; i != NO_NODE;
		     i = search->sources[i].next)
			mark_one(search, i);
		if (index && nodes[index - 1].falls_through)
			mark_one(search, index - 1);
	}
}

static void search_all(struct search *search)
{
	struct node *nodes = search->listing->nodes.items;
	u32 count = (u32)search->listing->nodes.count;

	for (u32 i = count; i--;) {
		if (nodes[i].target != NO_NODE) {
			search->sources[i].next = search->sources[nodes[i].target].first;
			search->sources[nodes[i].target].first = i;
		}
		if (nodes[i].is_called || nodes[i].restore.kind != RESTORE_UNKNOWN)
			search->status |= vec_push(&search->starts, i);
		if (x86_is_call(&nodes[i].instruction))
			search->status |= vec_push(&search->calls, i);
	}
	vec_for_each(start, &search->starts)
		spread(search, *start);
	/* Jumps are certain, and so they have gone first. Each step fills only what is left. */
	search->across_calls = true;
	vec_for_each(index, &search->calls)
		if (settle(search, &nodes[*index]))
			spread(search, *index);
	cross_tables(search);
	vec_for_each(start, &search->starts)
		nodes[*start].restore = restore_on_entering(&nodes[*start]);
	mark_ambiguous(search);
}

int backward_search(struct listing *listing)
{
	size_t size = listing->nodes.count * sizeof(struct sources);
	struct search search = { listing, .sources = malloc(size + 1) };

	if (!search.sources)
		return -ENOMEM;
	memset(search.sources, 0xff, size); /* NO_NODE */
	search_all(&search);
	free(search.sources);
	vec_free(&search.starts);
	vec_free(&search.calls);
	vec_free(&search.found);
	return search.status;
}
