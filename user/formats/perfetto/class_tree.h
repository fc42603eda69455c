/* A heap graph as a tree: each object counts on a shortest path from a root, merged by class. */
#pragma once

#include "formats/perfetto/heap_graph.h"

enum label_kind {
	CLASS_OBJECTS,
	CLASS_NATIVE_MEMORY, /* native memory that such objects own */
	CLASS_DEEPER,	     /* all that lies below the point at which a path was cut */
};

struct class_label {
	u32 name, location; /* strings */
	u32 root;	    /* enum root_type */
	u32 kind;	    /* enum label_kind */
};

struct class_node {
	s64 values[2]; /* objects and bytes */
	u32 parent;    /* comes before the node; GRAPH_NONE for a root */
	u32 label;
	u32 depth;
};

/* Starts as all zeroes. */
struct class_tree {
	struct intern labels;
	VEC(struct class_node) nodes;
};

/* The graph must be finished. The tree keeps no pointer into it. */
void class_tree_build(struct class_tree *tree, const struct heap_graph *graph);
void class_tree_free(struct class_tree *tree);
