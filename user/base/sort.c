#include "base/sort.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGIT_BITS 9
#define DIGITS (1U << DIGIT_BITS)

/* Items are moved as words. */
struct layout {
	size_t count, words, key;
};

typedef u64 __attribute__((may_alias)) word;

static void sort_by_digit(const word *from, word *to, struct layout layout, int shift)
{
	const word *end = from + layout.count * layout.words;
	size_t starts[DIGITS] = { 0 }, total = 0;

	for (const word *item = from; item < end; item += layout.words)
		starts[item[layout.key] >> shift & (DIGITS - 1)] += layout.words;
	for (size_t digit = 0; digit < DIGITS; digit++) {
		size_t size = starts[digit];

		starts[digit] = total;
		total += size;
	}
	for (const word *item = from; item < end; item += layout.words) {
		size_t *start = &starts[item[layout.key] >> shift & (DIGITS - 1)], at = *start;

		*start += layout.words;
		for (size_t i = 0; i < layout.words; i++)
			to[at + i] = item[i];
	}
}

int sort_by_number(void *items, size_t count, size_t item_size, size_t key_offset)
{
	struct layout layout = { count, item_size / sizeof(word), key_offset / sizeof(word) };
	word *from = items, *to, *spare;
	bool sorted = true;
	u64 varying = 0;

	for (size_t i = 1; i < count; i++) {
		u64 key = from[i * layout.words + layout.key];
		u64 previous = from[(i - 1) * layout.words + layout.key];

		varying |= key ^ previous;
		sorted &= previous <= key;
	}
	if (sorted)
		return 0;
	to = spare = malloc(count * item_size);
	if (!spare)
		return -ENOMEM;
	/* From the lowest digit up, leaving out the bits in which all keys agree. */
	while (varying) {
		int shift = __builtin_ctzll(varying);
		word *emptied = from;

		sort_by_digit(from, to, layout, shift);
		from = to;
		to = emptied;
		varying &= ~((u64)(DIGITS - 1) << shift);
	}
	if (from == spare)
		memcpy(items, spare, count * item_size);
	free(spare);
	return 0;
}

void sort_by_number_first(void *items, size_t count, size_t item_size, size_t key_offset,
			  int (*compare)(const void *, const void *))
{
	bool grouped = count > DIGITS && !sort_by_number(items, count, item_size, key_offset);
	u8 *first = items;

	for (size_t run; count; count -= run, first += run * item_size) {
		run = grouped ? 1 : count;
		while (run < count && !memcmp(first + key_offset,
					      first + run * item_size + key_offset, sizeof(u64)))
			run++;
		if (run > 1)
			qsort(first, run, item_size, compare);
	}
}
