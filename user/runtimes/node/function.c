#include "runtimes/node/function.h"

#define ANONYMOUS "(anonymous)"
#define MAX_NAME_LENGTH 256
#define INTERPRETER_DATA_BYTECODE 8
#define ODDBALL_TYPE 131

/* A scope has its flags, two counts, and then what the flags say. */
#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_ITEMS 32
#define SCOPE_SPAN_SIZE 16
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)
#define MAX_LISTED_LOCALS 74 /* more have their names in one hash table */

/* V8 infers a name such as "shop.price" for a function that is assigned to something. */
static bool read_scope(struct node_function *function, struct node_heap *heap, u64 address)
{
	struct node_object scope = heap_object(heap, address);
	bool has_header = heap->layout.scope_has_header;
	u32 flags = object_u32(&scope, SCOPE_FLAGS + (has_header ? 0 : 4));
	u64 locals = (u32)integer_of(object_word(&scope, SCOPE_LOCAL_COUNT));
	u64 at = SCOPE_ITEMS + (has_header ? SCOPE_SPAN_SIZE : 0), start;

	if (scope.type != heap->layout.types.scope)
		return false;
	at += 8 * (locals + (locals > MAX_LISTED_LOCALS ? 1 : locals));
	function->name = "";
	if (flags & SCOPE_HAS_NAME) {
		function->name = heap_text(heap, address, at, MAX_NAME_LENGTH);
		at += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		if (function->name && !*function->name)
			function->name = heap_text(heap, address, at, MAX_NAME_LENGTH);
		at += 8;
	}
	if (function->name && !*function->name)
		function->name = ANONYMOUS;
	start = has_header ? object_word(&scope, SCOPE_ITEMS) : heap_field(heap, address, at);
	function->start_line =
		(u32)start ? 0 : node_source_line(function->source, integer_of(start));
	return function->name;
}

/* Sparkplug's code, and a copy of the interpreter's entry, each stand in front of the bytecode. */
static void find_bytecode(struct node_function *function, struct node_heap *heap, u64 address)
{
	const struct node_layout *layout = &heap->layout;
	struct node_object data = heap_object(heap, address);

	if (data.type == layout->types.code) {
		function->baseline = object_word(&data, layout->code.positions);
		address = object_word(&data, layout->code.data);
		data = heap_object(heap, address);
	}
	if (data.type != layout->types.bytecode) {
		address = object_word(&data, INTERPRETER_DATA_BYTECODE);
		data = heap_object(heap, address);
	}
	function->bytecode = data.type == layout->types.bytecode ? address : 0;
}

static bool read_script(struct node_function *function, struct node_heap *heap,
			struct node_sources *sources, u64 address)
{
	struct node_object script = heap_object(heap, address);

	if (script.type != heap->layout.types.script) {
		address = object_word(&script, V8_DEBUG_SCRIPT);
		script = heap_object(heap, address);
	}
	if (script.type != heap->layout.types.script)
		return false;
	function->stamp.script_id = (u32)integer_of(object_word(&script, V8_SCRIPT_ID));
	function->stamp.source_length =
		(u32)heap_field(heap, object_word(&script, V8_SCRIPT_SOURCE), V8_STRING_LENGTH);
	function->source = node_sources_get(sources, heap, address, &function->stamp);
	return function->source;
}

bool node_function_read(struct node_function *function, struct node_heap *heap,
			struct node_sources *sources, u64 shared, u32 thread)
{
	const struct node_layout *layout = &heap->layout;
	struct node_object before = heap_object(heap, shared), after;
	u64 scope = object_word(&before, layout->shared.scope);
	u64 script = object_word(&before, layout->shared.script);

	*function = (struct node_function){
		.stamp = { .number = object_u32(&before, layout->shared.number), .thread = thread }
	};
	if (before.type != layout->types.shared || !read_script(function, heap, sources, script) ||
	    !read_scope(function, heap, scope))
		return false;
	find_bytecode(function, heap, object_word(&before, V8_SHARED_DATA));
	after = heap_object(heap, shared);
	return after.type == before.type && object_word(&after, layout->shared.scope) == scope &&
	       object_word(&after, layout->shared.script) == script &&
	       object_u32(&after, layout->shared.number) == function->stamp.number;
}

struct cursor node_function_positions(const struct node_function *function, struct node_heap *heap)
{
	u32 field = heap->layout.bytecode.positions;
	u64 table = function->bytecode ? heap_field(heap, function->bytecode, field) : 0;
	/* Until V8 has made the table, the field holds `undefined` or an integer. */
	bool exists = heap_object(heap, table).type != ODDBALL_TYPE;
	struct cursor positions = heap_array(heap, exists ? table : 0, V8_ARRAY_ITEMS, 1);

	if (heap_field(heap, function->bytecode, field) != table)
		positions.end = positions.at;
	return positions;
}
