/*
 * A Java heap graph. It must stay in memory until its types arrive, which may be last, so it is
 * kept compact. Objects, types and fields are numbered from 0 in order of first mention.
 */
#pragma once

#include "formats/perfetto/reading.h"

#define GRAPH_NONE UINT32_MAX

enum root_type {
	ROOT_JNI_GLOBAL = 1,
	ROOT_JNI_LOCAL = 2,
	ROOT_STICKY_CLASS = 5,
	ROOT_VM_INTERNAL = 13,
	ROOT_TYPE_COUNT = 15,
	NOT_A_ROOT = ROOT_TYPE_COUNT,
};

/* The only fields whose names matter. */
enum known_field {
	FIELD_REFERENT,
	FIELD_CLEANER_NEXT,
	FIELD_CLEANER_THUNK,
	FIELD_THUNK_REGISTRY,
	KNOWN_FIELD_COUNT,
};

struct graph_object {
	u64 size;
	u32 type; /* GRAPH_NONE if the object has only been referred to */
	u32 first_edge, edge_count;
	u8 root;	   /* enum root_type */
	bool names_fields; /* if false, an edge's field is a position among its type's fields */
	bool preloaded;	   /* from the zygote or the boot image */
};

struct graph_edge {
	u32 target, field;
};

struct graph_type {
	u64 object_size, location_id;
	u32 name, location; /* strings */
	u32 superclass, kind;
	u32 first_field, field_count;
	u32 positions[KNOWN_FIELD_COUNT];
};

/* Starts as all zeroes but for `reading`. */
struct heap_graph {
	struct reading *reading;
	struct map object_numbers, type_numbers, field_numbers; /* by the trace's ids */
	struct map locations;
	struct map registry_sizes; /* by object */
	VEC(struct graph_object) objects;
	VEC(struct graph_edge) edges;
	VEC(struct graph_type) types;
	VEC(u32) type_fields;
	VEC(u8) fields; /* enum known_field, or KNOWN_FIELD_COUNT */
	VEC(struct graph_root) roots;
	u64 last_id;
	u32 space;
};

void heap_graph_free(struct heap_graph *graph);
void heap_graph_add(struct heap_graph *graph, const Pfread__Graph *packet);
/* Call this after the last packet. It marks the roots, and completes the types and sizes. */
void heap_graph_finish(struct heap_graph *graph);

/* Whether an edge of `object` keeps its target alive. */
bool heap_graph_is_strong(const struct heap_graph *graph, const struct graph_object *object,
			  const struct graph_edge *edge);
/* Fills a map from objects to the native bytes that are freed with them. */
void heap_graph_native_sizes(const struct heap_graph *graph, struct map *sizes);
