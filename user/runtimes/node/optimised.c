#include "runtimes/node/optimised.h"

#include "runtimes/node/tables.h"

#define MAX_FUNCTIONS 512
#define MAX_INLININGS 4096
#define MAX_TRANSLATIONS 4096
#define MAX_SEARCHED_BYTES (16 << 20) /* in tables of positions, for all calls together */
#define WEAK_BIT 2
#define INLINING_SIZE 16     /* the position of the call, and the index of the function's literal */
#define CODE_METADATA_SIZE 4 /* this follows the size of the instructions */
#define EXIT_SIZE 4
#define FIRST_TRANSLATED_MAJOR 24 /* few earlier releases have Maglev */

/* These items of the deopt data follow the inlinings. Then each exit has an entry. */
enum {
	DEOPT_EXITS = 1,
	DEOPT_EAGER_COUNT,
	DEOPT_LAZY_COUNT,
	DEOPT_ENTRIES
};
enum {
	ENTRY_TRANSLATION = 1,
	ENTRY_PC,
	ENTRY_SIZE
};
#define DEOPT_TRANSLATIONS 0

/* Its index is that in the draft. */
struct known_function {
	u64 shared;
	u32 literal; /* where that address was found, unless this is the outermost function */
	struct node_function function;
	struct cursor positions; /* of its bytecode, once they are needed */
};

struct inlining {
	u32 function, caller;
};

struct reading {
	struct node_draft *draft;
	struct node_heap *heap;
	struct node_sources *sources;
	struct node_object code;
	struct cursor deopt, literals, translations;
	VEC(struct known_function) functions;
	VEC(struct inlining) inlinings;
	VEC(struct node_call) calls;
	u64 searched_bytes;
	bool failed;
};

static u64 item(struct cursor array, u64 index)
{
	cursor_take(&array, index * sizeof(u64));
	return cursor_unsigned(&array, sizeof(u64));
}

/* An integer of the deopt data, counted from the inlinings. */
static u32 deopt_integer(const struct reading *reading, u64 index)
{
	return (u32)integer_of(item(reading->deopt, reading->heap->layout.deopt.inlinings + index));
}

static u32 entry_field(const struct reading *reading, u32 entry, u32 field)
{
	return deopt_integer(reading, DEOPT_ENTRIES + (u64)entry * ENTRY_SIZE + field);
}

static u64 shared_at(struct cursor literals, u32 index)
{
	return item(literals, index) & ~(u64)WEAK_BIT;
}

static u32 function_of_literal(struct reading *reading, u32 literal)
{
	struct known_function new = { .shared = shared_at(reading->literals, literal),
				      .literal = literal };
	struct node_function *function = &new.function;

	vec_for_each(known, &reading->functions)
		if (known->shared == new.shared)
			return (u32)(known - reading->functions.items);
	reading->failed = reading->failed || reading->functions.count == MAX_FUNCTIONS ||
			  !node_function_read(function, reading->heap, reading->sources, new.shared,
					      reading->functions.items[0].function.stamp.thread) ||
			  vec_push(&reading->functions, new);
	return reading->failed ? 0
			       : node_draft_function(reading->draft, function->name,
						     node_source_file(function->source),
						     function->start_line);
}

static u32 add_place(struct reading *reading, struct inlining within, s32 offset)
{
	const struct node_source *source =
		reading->functions.items[within.function].function.source;

	return node_draft_place(reading->draft,
				(struct node_place){ within.function,
						     node_source_line(source, offset),
						     within.caller });
}

static u32 place_of_position(struct reading *reading, u64 packed)
{
	struct node_position position = node_position_unpack(packed);

	if (position.inlining < 0)
		return add_place(reading, (struct inlining){ 0, NODE_NO_CALLER }, position.offset);
	if ((size_t)position.inlining >= reading->inlinings.count)
		return 0;
	return add_place(reading, reading->inlinings.items[position.inlining], position.offset);
}

/* A call is listed before those that are inlined into it. Literal -1 is the outermost function. */
static void read_inlinings(struct reading *reading)
{
	struct cursor table = heap_array(
		reading->heap, item(reading->deopt, reading->heap->layout.deopt.inlinings),
		V8_ARRAY_ITEMS, 1);

	while (table.end - table.at >= INLINING_SIZE && reading->inlinings.count < MAX_INLININGS &&
	       !reading->failed) {
		u32 caller = place_of_position(reading, cursor_unsigned(&table, 8));
		u32 literal = (u32)cursor_unsigned(&table, 8);
		u32 function = literal == UINT32_MAX ? 0 : function_of_literal(reading, literal);

		reading->failed |=
			vec_push(&reading->inlinings, (struct inlining){ function, caller }) != 0;
	}
}

static void find_maglev_calls(struct reading *reading)
{
	u32 size_field = reading->heap->layout.code.size;
	struct node_calls calls = node_calls_begin(heap_bytes(
		reading->heap,
		object_word(&reading->code, V8_CODE_START) + object_u32(&reading->code, size_field),
		object_u32(&reading->code, size_field + CODE_METADATA_SIZE)));
	struct node_call call;

	while (reading->calls.count < MAX_TRANSLATIONS && node_calls_next(&calls, &call))
		if (call.deopt_index >= 0)
			reading->failed |= vec_push(&reading->calls, call) != 0;
}

/* TurboFan's exits have one size, and those for calls come last. */
static void find_turbofan_calls(struct reading *reading)
{
	u32 exits = deopt_integer(reading, DEOPT_EXITS);
	u32 eager = deopt_integer(reading, DEOPT_EAGER_COUNT);
	u32 lazy = MIN_OF(deopt_integer(reading, DEOPT_LAZY_COUNT), MAX_TRANSLATIONS);

	for (u32 i = 0; i < lazy; i++) {
		struct node_call call = { entry_field(reading, eager + i, ENTRY_PC),
					  exits + (eager + i) * EXIT_SIZE, 0 };

		reading->failed |= vec_push(&reading->calls, call) != 0;
	}
}

static u32 place_of_frame(struct reading *reading, struct node_frame frame, u32 caller)
{
	const struct node_layout *layout = &reading->heap->layout;
	u32 index = function_of_literal(reading, frame.literal);
	struct known_function *known = &reading->functions.items[index];

	if (!known->positions.at)
		known->positions = node_function_positions(&known->function, reading->heap);
	reading->searched_bytes += (u64)(known->positions.end - known->positions.at);
	if (reading->searched_bytes > MAX_SEARCHED_BYTES)
		return add_place(reading, (struct inlining){ index, caller }, -1);
	return add_place(reading, (struct inlining){ index, caller },
			 node_positions_find(node_positions_begin(known->positions, layout),
					     frame.bytecode_offset));
}

/* A call has the place of the interpreter's frames that it could return to. */
static u32 place_of_call(struct reading *reading, const struct node_call *call)
{
	struct node_frame frames[NODE_MAX_FRAMES];
	u32 start = entry_field(reading, (u32)call->deopt_index, ENTRY_TRANSLATION);
	u32 count = node_translation_frames(reading->translations, start, frames);
	u32 place = count ? NODE_NO_CALLER : 0;

	for (u32 i = 0; i < count; i++)
		place = place_of_frame(reading, frames[i], place);
	return place;
}

/* Maglev's table of positions is rough or empty, so its calls are translated. */
static void read_rows(struct reading *reading, struct cursor table, bool translate)
{
	struct node_positions positions = node_positions_begin(table, &reading->heap->layout);
	struct node_place entry = { 0, reading->functions.items[0].function.start_line,
				    NODE_NO_CALLER };
	size_t next = translate ? 0 : reading->calls.count;
	bool more = node_positions_next(&positions);
	u32 place = 0;

	if (more) {
		read_inlinings(reading);
		place = node_draft_place(reading->draft, entry);
		node_draft_row(reading->draft, 0, place);
	}
	while (more || next < reading->calls.count) {
		const struct node_call *call =
			next < reading->calls.count ? &reading->calls.items[next] : NULL;

		if (call && (!more || call->return_offset <= positions.code_offset)) {
			node_draft_row(reading->draft, (s64)call->return_offset - 1,
				       place_of_call(reading, call));
			node_draft_row(reading->draft, call->return_offset, place);
			next++;
		} else {
			place = place_of_position(reading, positions.packed);
			node_draft_row(reading->draft, positions.code_offset, place);
			more = node_positions_next(&positions);
		}
	}
}

/* When code is given up, V8 changes the return addresses of its calls to those of their exits. */
static void place_exits(struct reading *reading)
{
	u32 exits = deopt_integer(reading, DEOPT_EXITS);

	if (exits && exits <= object_u32(&reading->code, reading->heap->layout.code.size))
		node_draft_row(reading->draft, exits, 0);
	vec_for_each(call, &reading->calls) {
		if (call->exit_offset < exits || call->return_offset > exits)
			continue;
		node_draft_row(reading->draft, (s64)call->exit_offset - 1,
			       node_draft_place_at(reading->draft, (s64)call->return_offset - 1));
		node_draft_row(reading->draft, call->exit_offset, 0);
	}
}

/* Reads the code object and its deopt data. False if they are not those that BPF saw. */
static bool read_code(struct reading *reading, const struct node_reference *reference)
{
	const struct node_layout *layout = &reading->heap->layout;

	reading->code = heap_object(reading->heap, reference->code);
	reading->deopt = heap_array(reading->heap, object_word(&reading->code, layout->code.data),
				    V8_ARRAY_ITEMS, sizeof(u64));
	return reading->code.type == layout->types.code && !reading->deopt.failed &&
	       (u32)integer_of(item(reading->deopt, layout->deopt.serial)) == reference->serial;
}

/*
 * If the collector has been at work meanwhile, anything that was read may have been something else.
 * An inlined function has no stamp, so only the pointer to it can tell.
 */
static bool is_unchanged(struct reading *reading, const struct node_reference *reference)
{
	const struct node_layout *layout = &reading->heap->layout;
	u64 table = object_word(&reading->code, layout->code.positions);
	struct cursor deopt = reading->deopt, literals;

	if (!read_code(reading, reference) ||
	    object_word(&reading->code, layout->code.positions) != table ||
	    reading->deopt.end - reading->deopt.at != deopt.end - deopt.at ||
	    memcmp(reading->deopt.at, deopt.at, (size_t)(deopt.end - deopt.at)) != 0)
		return false;
	literals = heap_array(reading->heap, item(deopt, layout->deopt.literals), V8_ARRAY_ITEMS,
			      sizeof(u64));
	for (size_t i = 1; i < reading->functions.count; i++) {
		const struct known_function *known = &reading->functions.items[i];

		if (shared_at(literals, known->literal) != known->shared)
			return false;
	}
	return true;
}

bool node_optimised_read(struct node_draft *draft, struct node_heap *heap,
			 struct node_sources *sources, const struct node_reference *reference,
			 const struct node_function *outermost)
{
	const struct node_layout *layout = &heap->layout;
	struct reading reading = { .draft = draft, .heap = heap, .sources = sources };
	struct known_function first = { .shared = reference->shared, .function = *outermost };
	struct cursor positions;
	u64 table, literals;
	bool is_maglev;

	if (!read_code(&reading, reference) || vec_push(&reading.functions, first))
		return false;
	is_maglev = (object_u32(&reading.code, layout->code.kind) & V8_CODE_KIND_MASK) ==
		    (u32)layout->sparkplug_kind + NODE_MAGLEV;
	table = object_word(&reading.code, layout->code.positions);
	literals = item(reading.deopt, layout->deopt.literals);
	positions = heap_array(heap, table, V8_ARRAY_ITEMS, 1);
	reading.literals = heap_array(heap, literals, V8_ARRAY_ITEMS, sizeof(u64));

	if (!is_maglev) {
		find_turbofan_calls(&reading);
	} else if (layout->major >= FIRST_TRANSLATED_MAJOR) {
		find_maglev_calls(&reading);
		reading.translations = heap_array(heap, item(reading.deopt, DEOPT_TRANSLATIONS),
						  V8_ARRAY_ITEMS, 1);
	}
	read_rows(&reading, positions, is_maglev);
	place_exits(&reading);

	reading.failed = reading.failed || !is_unchanged(&reading, reference);
	vec_free(&reading.functions);
	vec_free(&reading.inlinings);
	vec_free(&reading.calls);
	return !reading.failed;
}
