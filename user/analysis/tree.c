/*
 * Once the paths are sorted, all those below one node of the call tree are adjacent. So a node is
 * just a range of that list, and only the nodes that are shown are ever made.
 */
#include <math.h>
#include <string.h>

#include "analysis/paths.h"
#include "analysis/table.h"

struct node {
	struct row row;
	size_t first, end; /* its paths */
};

struct grower {
	const struct selection *selection;
	struct paths paths;
	const char **binaries;
	double threshold;
	VEC(struct node) pending; /* the next to show is last */
};

static int compare_smallest_first(const void *left, const void *right)
{
	const struct row *a = &((const struct node *)left)->row;
	const struct row *b = &((const struct node *)right)->row;

	if (cost_weight(a->total) != cost_weight(b->total))
		return COMPARE(cost_weight(a->total), cost_weight(b->total));
	return strcmp(b->name, a->name);
}

/* The node at `depth` whose paths start at `first`. */
static struct node make_node(const struct grower *grower, size_t first, size_t end, u32 depth)
{
	const struct path *paths = grower->paths.list.items;
	u32 name = paths[first].steps[depth];
	struct node node = { .first = first, .end = first };

	node.row.name = calls_name(grower->selection->calls, name);
	node.row.binary = grower->binaries[name];
	node.row.depth = depth;
	if (paths[first].depth == depth + 1)
		node.row.self = paths[first].cost;
	for (; node.end < end && paths[node.end].steps[depth] == name; node.end++)
		cost_add(&node.row.total, paths[node.end].cost);
	node.row.self.base = selection_scale(grower->selection, node.row.self.base);
	node.row.total.base = selection_scale(grower->selection, node.row.total.base);
	return node;
}

static int push_children(struct grower *grower, size_t first, size_t end, u32 depth)
{
	size_t start = grower->pending.count, count;

	if (first < end && grower->paths.list.items[first].depth == depth)
		first++;
	while (first < end) {
		struct node node = make_node(grower, first, end, depth);
		/*
		 * Judge a node by its size and not by its change, because changes below it may
		 * cancel out.
		 */
		s64 size = MAX_OF(llabs(node.row.total.value), llabs(node.row.total.base));

		if (size && (double)size >= grower->threshold && vec_push(&grower->pending, node))
			return -ENOMEM;
		first = node.end;
	}
	count = grower->pending.count - start;
	if (count) {
		struct node *children = grower->pending.items + start;

		qsort(children, count, sizeof(*children), compare_smallest_first);
		children->row.last_child = true;
		children->row.only_child = count == 1;
	}
	return 0;
}

int table_of_tree(const struct selection *selection, double min_share, struct table *table,
		  struct ktally_error *err)
{
	s64 base = selection_scale(selection, selection->kept.base);
	struct grower grower = {
		.selection = selection,
		.binaries = table_binaries(selection),
		.threshold = min_share * (double)MAX_OF(llabs(selection->kept.value), llabs(base)),
	};
	int status = grower.binaries ? paths_by_name(selection, NULL, &grower.paths) : -ENOMEM;

	status = status ?: push_children(&grower, 0, grower.paths.list.count, 0);
	while (!status && grower.pending.count) {
		struct node node = grower.pending.items[--grower.pending.count];

		status = vec_push(&table->rows, node.row);
		status = status ?: push_children(&grower, node.first, node.end, node.row.depth + 1);
	}
	paths_free(&grower.paths);
	vec_free(&grower.pending);
	free(grower.binaries);
	return status ? error_no_memory(err) : 0;
}
