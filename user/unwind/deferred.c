#include "unwind/deferred.h"

#include "unwind/cpus.h"

_Static_assert(MAX_COPY_PIECES <= MAX_MEMORY_PIECES, "a walk can read every piece of a record");

void unwind_input_from_deferred(struct unwind_input *input, const struct deferred_walk *walk)
{
	const u8 *bytes = (const u8 *)(walk + 1);

	input->cpu = unwind_cpu_native();
	input->state = walk->state;
	input->stack_top = walk->stack_top;
	input->bridges = walk->bridges;
	input->bridge_count = (u32)MIN_OF(walk->bridge_count, MAX_BRIDGES);
	input->memory.count = walk->piece_count;
	for (u32 i = 0; i < walk->piece_count; i++) {
		const struct address_range *piece = &walk->pieces[i];

		input->memory.pieces[i] = (struct memory_piece){ bytes, piece->start, piece->size };
		bytes += piece->size;
	}
}
