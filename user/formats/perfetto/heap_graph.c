#include "formats/perfetto/heap_graph.h"

#include <string.h>

#define MAX_OBJECTS 100000000
#define MAX_EDGES 1000000000
#define OBJECT_BATCH 32
/* These bound the search for a known field. Its classes are the runtime's own, and are small. */
#define MAX_SUPERCLASSES 64
#define MAX_SEARCHED_EDGES 256

enum type_kind {
	KIND_NO_REFERENCES = 2,
	KIND_STRING = 3,
	KIND_ARRAY = 4,
	KIND_WEAK = 9,
	KIND_FINALIZER = 10,
	KIND_PHANTOM = 11,
};

enum space {
	SPACE_ZYGOTE = 2,
	SPACE_BOOT_IMAGE = 3,
};

struct graph_root {
	u64 id;
	u8 type;
};

static const char *const known_fields[KNOWN_FIELD_COUNT] = {
	[FIELD_REFERENT] = "java.lang.ref.Reference.referent",
	[FIELD_CLEANER_NEXT] = "sun.misc.Cleaner.next",
	[FIELD_CLEANER_THUNK] = "sun.misc.Cleaner.thunk",
	[FIELD_THUNK_REGISTRY] = "libcore.util.NativeAllocationRegistry$CleanerThunk.this$0",
};

void heap_graph_free(struct heap_graph *graph)
{
	map_free(&graph->object_numbers);
	map_free(&graph->type_numbers);
	map_free(&graph->field_numbers);
	map_free(&graph->locations);
	map_free(&graph->registry_sizes);
	vec_free(&graph->objects);
	vec_free(&graph->edges);
	vec_free(&graph->types);
	vec_free(&graph->type_fields);
	vec_free(&graph->fields);
	vec_free(&graph->roots);
}

/* The index in `vec` that `map` has for `id`; a new id gets `fresh`. GRAPH_NONE on failure. */
#define number_in(graph, map, vec, id, fresh)                                                      \
	({                                                                                         \
		struct map_entry *entry_ = reading_slot((graph)->reading, map, id);                \
		if (!entry_->value && reading_ok((graph)->reading, vec_push(vec, fresh)))          \
			entry_->value = (vec)->count;                                              \
		(u32)(entry_->value - 1);                                                          \
	})

static u32 number_object(struct heap_graph *graph, u64 id)
{
	const struct graph_object mentioned = { .type = GRAPH_NONE, .root = NOT_A_ROOT };

	return number_in(graph, &graph->object_numbers, &graph->objects, id, mentioned);
}

static u32 number_type(struct heap_graph *graph, u64 id)
{
	const struct graph_type mentioned = { .superclass = GRAPH_NONE };

	return number_in(graph, &graph->type_numbers, &graph->types, id, mentioned);
}

static u32 number_field(struct heap_graph *graph, u64 id)
{
	return number_in(graph, &graph->field_numbers, &graph->fields, id, KNOWN_FIELD_COUNT);
}

static void add_edge(struct heap_graph *graph, u64 target, u32 field)
{
	struct graph_edge edge = { number_object(graph, target), field };

	reading_ok(graph->reading, vec_push(&graph->edges, edge));
}

static u64 id_after(u64 last, const Pfread__Graph__Object *given)
{
	return given->has_id_step ? last + given->id_step : given->id;
}

static void add_object(struct heap_graph *graph, const Pfread__Graph__Object *given)
{
	struct graph_object object = {
		.size = given->size,
		.type = number_type(graph, given->type),
		.first_edge = (u32)graph->edges.count,
		.root = NOT_A_ROOT,
		.names_fields = given->n_fields,
	};
	u32 number;

	graph->last_id = id_after(graph->last_id, given);
	graph->space = given->has_space ? given->space : graph->space;
	number = number_object(graph, graph->last_id);
	for (size_t i = 0; i < given->n_targets; i++) {
		u32 field = object.names_fields ? GRAPH_NONE : (u32)i;

		if (!given->targets[i])
			continue;
		if (i < given->n_fields)
			field = number_field(graph, given->fields[i]);
		add_edge(graph, given->targets[i] + given->target_base, field);
	}
	for (size_t i = 0; i < given->n_internal_targets; i++) {
		if (given->internal_targets[i])
			add_edge(graph, given->internal_targets[i], GRAPH_NONE);
	}
	if (given->has_registry_size)
		reading_slot(graph->reading, &graph->registry_sizes, number)->value =
			given->registry_size;
	object.edge_count = (u32)graph->edges.count - object.first_edge;
	object.preloaded = graph->space == SPACE_ZYGOTE || graph->space == SPACE_BOOT_IMAGE;
	if (!graph->reading->status)
		graph->objects.items[number] = object;
}

/* Looking up an id usually misses the CPU's caches, so prefetch for a batch of objects first. */
static void add_objects(struct heap_graph *graph, Pfread__Graph__Object *const *given, size_t count)
{
	for (size_t first = 0; first < count && !graph->reading->status; first += OBJECT_BATCH) {
		size_t end = MIN_OF(first + OBJECT_BATCH, count);
		u64 id = graph->last_id;

		for (size_t i = first; i < end; i++) {
			id = id_after(id, given[i]);
			map_prefetch(&graph->object_numbers, id);
			for (size_t j = 0; j < given[i]->n_targets; j++)
				map_prefetch(&graph->object_numbers,
					     given[i]->targets[j] + given[i]->target_base);
		}
		for (size_t i = first; i < end; i++)
			add_object(graph, given[i]);
	}
}

static void add_type(struct heap_graph *graph, const Pfread__Graph__Type *given)
{
	u32 number = number_type(graph, given->id);
	struct graph_type type = {
		.object_size = given->object_size,
		.location_id = given->location,
		.name = reading_string(graph->reading, given->name),
		.superclass =
			given->superclass ? number_type(graph, given->superclass) : GRAPH_NONE,
		.kind = given->kind,
		.first_field = (u32)graph->type_fields.count,
		.field_count = (u32)given->n_fields,
	};

	for (size_t i = 0; i < given->n_fields; i++) {
		u32 field = number_field(graph, given->fields[i]);

		reading_ok(graph->reading, vec_push(&graph->type_fields, field));
	}
	if (!graph->reading->status)
		graph->types.items[number] = type;
}

/* The name may follow the field's type and a space. */
static void add_field_name(struct heap_graph *graph, const Pfread__Text *given)
{
	const u8 *space = given->text.len ? memchr(given->text.data, ' ', given->text.len) : NULL;
	size_t skipped = space ? (size_t)(space + 1 - given->text.data) : 0;

	for (u32 i = 0; i < KNOWN_FIELD_COUNT; i++) {
		size_t size = strlen(known_fields[i]);
		u32 number;

		if (given->text.len - skipped != size ||
		    memcmp(given->text.data + skipped, known_fields[i], size) != 0)
			continue;
		number = number_field(graph, given->id);
		if (number != GRAPH_NONE)
			graph->fields.items[number] = (u8)i;
	}
}

void heap_graph_add(struct heap_graph *graph, const Pfread__Graph *packet)
{
	struct reading *reading = graph->reading;

	add_objects(graph, packet->objects, packet->n_objects);
	for (size_t i = 0; i < packet->n_types; i++)
		add_type(graph, packet->types[i]);
	for (size_t i = 0; i < packet->n_field_names; i++)
		add_field_name(graph, packet->field_names[i]);
	for (size_t i = 0; i < packet->n_locations; i++)
		reading_slot(reading, &graph->locations, packet->locations[i]->id)->value =
			reading_string(reading, packet->locations[i]->text);
	for (size_t i = 0; i < packet->n_roots; i++) {
		const Pfread__Graph__Roots *roots = packet->roots[i];
		struct graph_root root = { .type = roots->type < ROOT_TYPE_COUNT ? roots->type
										 : 0 };

		for (size_t j = 0; j < roots->n_objects; j++) {
			root.id = roots->objects[j];
			reading_ok(reading, vec_push(&graph->roots, root));
		}
	}
	if (graph->objects.count + graph->types.count > MAX_OBJECTS ||
	    graph->edges.count + graph->type_fields.count > MAX_EDGES)
		reading_fail(reading, -EFBIG,
			     "a heap graph is past the limit of %d objects or %d references",
			     MAX_OBJECTS, MAX_EDGES);
}

static int root_rank(enum root_type type)
{
	switch (type) {
	case ROOT_STICKY_CLASS:
		return 4;
	case ROOT_JNI_GLOBAL:
		return 3;
	case ROOT_JNI_LOCAL:
		return 2;
	default:
		return type != NOT_A_ROOT;
	}
}

static void find_own_fields(const struct heap_graph *graph, struct graph_type *type)
{
	for (size_t i = 0; i < KNOWN_FIELD_COUNT; i++)
		type->positions[i] = GRAPH_NONE;
	for (u32 i = type->field_count; i-- > 0;) {
		u8 known = graph->fields.items[graph->type_fields.items[type->first_field + i]];

		if (known < KNOWN_FIELD_COUNT)
			type->positions[known] = i;
	}
}

/* An object lists its type's fields, and then those of each superclass. */
static void find_inherited_fields(const struct heap_graph *graph, struct graph_type *type)
{
	const struct graph_type *above = type;
	u32 before = 0;

	for (int depth = 0; depth < MAX_SUPERCLASSES && above->superclass != GRAPH_NONE; depth++) {
		before += above->field_count;
		above = &graph->types.items[above->superclass];
		for (size_t i = 0; i < KNOWN_FIELD_COUNT; i++) {
			if (type->positions[i] == GRAPH_NONE &&
			    above->positions[i] < above->field_count)
				type->positions[i] = before + above->positions[i];
		}
	}
}

void heap_graph_finish(struct heap_graph *graph)
{
	vec_for_each(root, &graph->roots) {
		const struct map_entry *number = map_find(&graph->object_numbers, root->id);
		struct graph_object *object =
			number ? &graph->objects.items[number->value - 1] : NULL;

		if (object && root_rank(root->type) > root_rank(object->root))
			object->root = root->type;
	}
	map_free(&graph->object_numbers);
	vec_for_each(type, &graph->types) {
		const struct map_entry *location = map_find(&graph->locations, type->location_id);

		type->location = location ? (u32)location->value : 0;
		find_own_fields(graph, type);
	}
	vec_for_each(type, &graph->types)
		find_inherited_fields(graph, type);
	vec_for_each(object, &graph->objects) {
		if (object->type == GRAPH_NONE) {
			reading_note(graph->reading, FLAW_MISSING_OBJECT, 1);
			object->root = NOT_A_ROOT;
		} else if (!object->size) {
			object->size = graph->types.items[object->type].object_size;
		}
		if (object->preloaded && object->root == NOT_A_ROOT)
			object->root = ROOT_VM_INTERNAL;
	}
}

static bool is_field(const struct heap_graph *graph, const struct graph_object *object,
		     const struct graph_edge *edge, enum known_field field)
{
	const struct graph_type *type = &graph->types.items[object->type];

	if (edge->field == GRAPH_NONE)
		return false;
	if (object->names_fields)
		return graph->fields.items[edge->field] == field;
	return type->kind != KIND_NO_REFERENCES && type->kind != KIND_STRING &&
	       type->kind != KIND_ARRAY && type->positions[field] == edge->field;
}

bool heap_graph_is_strong(const struct heap_graph *graph, const struct graph_object *object,
			  const struct graph_edge *edge)
{
	u32 kind = graph->types.items[object->type].kind;

	return (kind != KIND_WEAK && kind != KIND_FINALIZER && kind != KIND_PHANTOM) ||
	       !is_field(graph, object, edge, FIELD_REFERENT);
}

/* Follows a field of an object. GRAPH_NONE stands for null, as the argument and as the result. */
static u32 follow(const struct heap_graph *graph, u32 number, enum known_field field)
{
	const struct graph_object *object;

	if (number == GRAPH_NONE)
		return GRAPH_NONE;
	object = &graph->objects.items[number];
	for (u32 i = 0; i < MIN_OF(object->edge_count, MAX_SEARCHED_EDGES); i++) {
		const struct graph_edge *edge = &graph->edges.items[object->first_edge + i];

		if (is_field(graph, object, edge, field))
			return edge->target;
	}
	return GRAPH_NONE;
}

void heap_graph_native_sizes(const struct heap_graph *graph, struct map *sizes)
{
	static const char cleaner[] = "sun.misc.Cleaner";
	u32 name = reading_find_string(graph->reading, cleaner, strlen(cleaner));

	for (u32 i = 0; name && i < graph->objects.count; i++) {
		u32 type = graph->objects.items[i].type, owner, thunk;
		const struct map_entry *size;
		struct map_entry *sum;

		/* A cleaner that has run points at itself. */
		if (type == GRAPH_NONE || graph->types.items[type].name != name ||
		    follow(graph, i, FIELD_CLEANER_NEXT) == i)
			continue;
		owner = follow(graph, i, FIELD_REFERENT);
		thunk = follow(graph, i, FIELD_CLEANER_THUNK);
		size = map_find(&graph->registry_sizes, follow(graph, thunk, FIELD_THUNK_REGISTRY));
		if (owner == GRAPH_NONE || !size || (s64)size->value < 2)
			continue;
		/* The lowest bit only tells whether the memory is malloc's. */
		sum = reading_slot(graph->reading, sizes, owner);
		sum->value = (u64)add_saturating((s64)sum->value, size->value & ~UINT64_C(1));
	}
}
