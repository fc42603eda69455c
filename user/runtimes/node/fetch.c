#include "runtimes/node/fetch.h"

#include "runtimes/node/optimised.h"
#include "runtimes/node/tables.h"

static u32 place_in(struct node_draft *draft, const struct node_function *function, u64 packed)
{
	u32 line = node_source_line(function->source, node_position_unpack(packed).offset);

	return node_draft_place(draft, (struct node_place){ 0, line, NODE_NO_CALLER });
}

static void read_bytecode(struct node_draft *draft, struct node_heap *heap,
			  const struct node_function *function)
{
	struct node_positions positions =
		node_positions_begin(node_function_positions(function, heap), &heap->layout);

	while (node_positions_next(&positions))
		node_draft_row(draft, positions.code_offset,
			       place_in(draft, function, positions.packed));
}

/* Sparkplug's table has the size of its prologue, and then of the code for each bytecode. */
static void read_baseline(struct node_draft *draft, struct node_heap *heap,
			  const struct node_function *function)
{
	const struct node_layout *layout = &heap->layout;
	struct cursor steps = heap_array(heap, function->baseline, V8_ARRAY_ITEMS, 1);
	struct cursor bytecodes = heap_array(heap, function->bytecode, layout->bytecode.start, 1);
	struct cursor sizes = heap_bytes(heap, heap->process->bias + layout->bytecode_sizes,
					 (u64)NODE_WIDTHS * layout->bytecode_count);
	struct node_positions positions =
		node_positions_begin(node_function_positions(function, heap), layout);
	bool more = node_positions_next(&positions);
	s64 pc = (u32)cursor_uleb(&steps), offset = 0;
	u32 place = 0, size;

	if (more)
		node_draft_row(draft, 0, place_in(draft, function, positions.packed));
	while (!cursor_done(&steps) && !sizes.failed &&
	       (size = node_bytecode_skip(&bytecodes, sizes.at, layout->bytecode_count))) {
		for (; more && positions.code_offset <= offset;
		     more = node_positions_next(&positions))
			place = place_in(draft, function, positions.packed);
		node_draft_row(draft, pc, place);
		pc += (u32)cursor_uleb(&steps);
		offset += size;
	}
	/* Unless the two have ended together, they were out of step. */
	if (!cursor_done(&steps) || !cursor_done(&bytecodes) || bytecodes.failed)
		node_draft_row(draft, 0, 0);
}

static int read_function(struct node_draft *draft, struct node_heap *heap,
			 struct node_sources *sources, const struct node_reference *reference)
{
	struct node_function function;

	if (!node_function_read(&function, heap, sources, reference->shared,
				reference->stamp.thread) ||
	    memcmp(&function.stamp, &reference->stamp, sizeof(function.stamp)) != 0)
		return -ESTALE;
	node_draft_function(draft, function.name, node_source_file(function.source),
			    function.start_line);
	node_draft_place(draft, (struct node_place){ .caller = NODE_NO_CALLER });
	if (reference->kind == NODE_OPTIMISED)
		return node_optimised_read(draft, heap, sources, reference, &function) ? 0
										       : -ESTALE;
	if (reference->kind == NODE_BASELINE)
		read_baseline(draft, heap, &function);
	else
		read_bytecode(draft, heap, &function);
	return 0;
}

static int fetch(const struct runtime_process *process, struct node_sources *sources,
		 const struct node_reference *reference, runtime_code *code)
{
	struct node_heap heap = { .process = process };
	struct node_draft draft = { 0 };
	int status;

	memcpy(&heap.layout, process->layout->words, sizeof(heap.layout));
	status = read_function(&draft, &heap, sources, reference) ?: node_draft_write(&draft, code);
	node_draft_free(&draft);
	arena_free(&heap.arena);
	node_sources_trim(sources);
	return status;
}

int node_fetch_code(const struct runtime_process *process, void *state, const void *bytes,
		    size_t size, runtime_code *code)
{
	struct node_reference reference;
	int status;

	if (size != sizeof(reference))
		return -EBADMSG;
	memcpy(&reference, bytes, size);
	status = fetch(process, state, &reference, code);
	/* It may be only a part, such as a name, that the collector has just moved. */
	return status == -ESTALE ? fetch(process, state, &reference, code) : status;
}
