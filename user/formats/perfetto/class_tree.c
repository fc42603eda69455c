#include "formats/perfetto/class_tree.h"

#include <string.h>

/*
 * Each node becomes a sample with its whole path, so a linked list costs the square of its length.
 * Paths are therefore cut at MAX_DEPTH, and all new paths are cut once the tree has cost MAX_COST.
 */
#define MAX_DEPTH 4096
#define MAX_COST (UINT64_C(1) << 26)
#define NODE_COST 32 /* in frames */

struct visit {
	u32 object;
	u32 parent; /* the node of the object that led to it */
};

struct search {
	struct reading *reading;
	const struct heap_graph *graph;
	struct class_tree *tree;
	struct map children; /* nodes, by parent and label */
	struct map native_sizes;
	struct visit *queue;
	size_t queued;
	bool *seen;	  /* by object */
	u32 *type_labels; /* for objects that are no roots; 0 until needed */
	u64 cost;
};

void class_tree_free(struct class_tree *tree)
{
	intern_free(&tree->labels);
	vec_free(&tree->nodes);
}

static u32 number_label(struct search *search, struct class_label label)
{
	return reading_number(search->reading, &search->tree->labels, &label, sizeof(label));
}

static u32 label_of(struct search *search, const struct graph_object *object, enum label_kind kind)
{
	const struct graph_type *type = &search->graph->types.items[object->type];
	struct class_label label = { type->name, type->location, object->root, kind };
	u32 *known = &search->type_labels[object->type];

	if (object->root != NOT_A_ROOT || kind != CLASS_OBJECTS)
		return number_label(search, label);
	if (!*known)
		*known = number_label(search, label);
	return *known;
}

static u32 depth_below(const struct search *search, u32 parent)
{
	return parent == GRAPH_NONE ? 1 : search->tree->nodes.items[parent].depth + 1;
}

/* These two give GRAPH_NONE for no node. */
static u32 find_child(const struct search *search, u32 parent, u32 label)
{
	const struct map_entry *entry = map_find(&search->children, (u64)parent << 32 | label);

	return entry ? (u32)entry->value : GRAPH_NONE;
}

static u32 add_child(struct search *search, u32 parent, u32 label)
{
	struct class_tree *tree = search->tree;
	struct class_node node = { .parent = parent,
				   .label = label,
				   .depth = depth_below(search, parent) };
	u32 number = find_child(search, parent, label);

	if (number != GRAPH_NONE || !reading_ok(search->reading, vec_push(&tree->nodes, node)))
		return number;
	number = (u32)tree->nodes.count - 1;
	reading_slot(search->reading, &search->children, (u64)parent << 32 | label)->value = number;
	search->cost += node.depth + NODE_COST;
	return number;
}

/* Counts one object under the child of `parent` that has this label, and returns that node. */
static u32 count_below(struct search *search, u32 parent, u32 label, u64 size)
{
	/* [deeper] is always the first label of a tree. */
	const u32 deeper = 1;
	struct class_tree *tree = search->tree;
	u32 number = parent != GRAPH_NONE && tree->nodes.items[parent].label == deeper
			     ? parent
			     : find_child(search, parent, label);
	struct class_node *node;

	if (number == GRAPH_NONE) {
		bool fits = depth_below(search, parent) <= MAX_DEPTH && search->cost < MAX_COST;

		number = add_child(search, parent, fits ? label : deeper);
	}
	if (number == GRAPH_NONE)
		return number;
	node = &tree->nodes.items[number];
	node->values[0]++;
	node->values[1] = add_saturating(node->values[1], size);
	if (node->label == deeper)
		reading_note(search->reading, FLAW_DEEP_OBJECT, 1);
	return number;
}

static int compare_mentions(const void *a, const void *b)
{
	return COMPARE(((const struct visit *)a)->object, ((const struct visit *)b)->object);
}

static const char *class_name(const struct heap_graph *graph, const struct visit *visit)
{
	u32 type = graph->objects.items[visit->object].type;

	return reading_text(graph->reading, graph->types.items[type].name);
}

static int compare_roots(const void *a, const void *b, void *graph)
{
	const char *left = class_name(graph, a), *right = class_name(graph, b);

	return (left == right ? 0 : strcmp(left, right)) ?: compare_mentions(a, b);
}

static void enqueue(struct search *search, u32 object, u32 parent)
{
	search->seen[object] = true;
	search->queue[search->queued++] = (struct visit){ object, parent };
}

static void visit_object(struct search *search, struct visit visit)
{
	const struct heap_graph *graph = search->graph;
	const struct graph_object *object = &graph->objects.items[visit.object];
	const struct map_entry *native = map_find(&search->native_sizes, visit.object);
	u32 node = count_below(search, visit.parent, label_of(search, object, CLASS_OBJECTS),
			       object->size);
	size_t first = search->queued;

	if (native)
		count_below(search, node, label_of(search, object, CLASS_NATIVE_MEMORY),
			    native->value);
	for (u32 i = 0; i < object->edge_count; i++) {
		const struct graph_edge *edge = &graph->edges.items[object->first_edge + i];

		if (!search->seen[edge->target] && heap_graph_is_strong(graph, object, edge))
			enqueue(search, edge->target, node);
	}
	/* The order decides which of two equally short paths gets an object. */
	if (search->queued - first > 1)
		qsort(search->queue + first, search->queued - first, sizeof(visit),
		      compare_mentions);
}

static void search_from_roots(struct search *search)
{
	const struct heap_graph *graph = search->graph;

	for (u32 i = 0; i < graph->objects.count; i++) {
		search->seen[i] = graph->objects.items[i].type == GRAPH_NONE;
		if (graph->objects.items[i].root != NOT_A_ROOT)
			enqueue(search, i, GRAPH_NONE);
	}
	qsort_r(search->queue, search->queued, sizeof(*search->queue), compare_roots,
		(void *)graph);
	for (size_t at = 0; at < search->queued && !search->reading->status; at++)
		visit_object(search, search->queue[at]);
}

void class_tree_build(struct class_tree *tree, const struct heap_graph *graph)
{
	struct reading *reading = graph->reading;
	struct search search = {
		.reading = reading,
		.graph = graph,
		.tree = tree,
		.queue = reading_calloc(reading, graph->objects.count, sizeof(*search.queue)),
		.seen = reading_calloc(reading, graph->objects.count, sizeof(*search.seen)),
		.type_labels = reading_calloc(reading, graph->types.count, sizeof(u32)),
	};

	number_label(&search, (struct class_label){ .root = NOT_A_ROOT, .kind = CLASS_DEEPER });
	heap_graph_native_sizes(graph, &search.native_sizes);
	if (search.queue && search.seen && search.type_labels)
		search_from_roots(&search);
	map_free(&search.children);
	map_free(&search.native_sizes);
	free(search.queue);
	free(search.seen);
	free(search.type_labels);
}
