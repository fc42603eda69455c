#include "code/frequency.h"

#include <string.h>

void frequencies_free(struct frequencies *frequencies)
{
	vec_free(&frequencies->instructions);
	vec_free(&frequencies->starts_block);
}

/* The cases of a jump table are not known, but nearly all of them follow a jump or a return. */
static int find_blocks(struct frequencies *frequencies, const struct code_reader *reader,
		       struct code code)
{
	bool *starts;

	if (vec_reserve(&frequencies->starts_block, code.size + 1))
		return -ENOMEM;
	starts = memset(frequencies->starts_block.items, false, code.size + 1);
	for (size_t at = 0; at < code.size;) {
		struct code_jump next = reader->read_jump(code_after(code, at));

		if (vec_push(&frequencies->instructions,
			     (struct frequency){ code.address + at, next.size, 0 }))
			return -ENOMEM;
		at = MIN_OF(at + next.size, code.size);
		starts[at] |= next.ends_block || at == code.size;
		if (next.target - code.address < code.size)
			starts[next.target - code.address] = true;
	}
	return 0;
}

int frequencies_estimate(struct frequencies *frequencies, const struct code_reader *reader,
			 struct code code, const struct hit *samples, size_t count)
{
	struct frequency *first;

	frequencies->instructions.count = 0;
	if (find_blocks(frequencies, reader, code))
		return -ENOMEM;
	first = frequencies->instructions.items;
	vec_for_each(last, &frequencies->instructions) {
		size_t end = MIN_OF(last->address - code.address + last->size, code.size);
		s64 sum = 0, length = last + 1 - first;

		if (!frequencies->starts_block.items[end])
			continue;
		for (; count && samples->address - code.address < end; samples++, count--)
			sum += samples->count;
		for (; first <= last; first++)
			first->count = (sum * COUNTS_PER_SAMPLE + length - 1) / length;
	}
	return 0;
}
