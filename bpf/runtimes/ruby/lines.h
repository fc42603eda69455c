/*
 * From an instruction to its line. An iseq has an entry for each instruction at which the line may
 * change, and an index that counts the entries up to each word of its code.
 */
#pragma once

#include "bpf/runtimes/ruby/objects.h"

/* Offsets in an iseq's body. */
#define BODY_SIZE 4
#define BODY_CODE 8
/* The index has the counts for the first words ready, nine in each of its first six words. */
#define READY_WORDS 6
#define READY_PER_WORD 9
#define READY_BITS 7
#define READY_COUNT (READY_WORDS * READY_PER_WORD)
#define BLOCK_WORDS 8
#define PARTIAL_BITS 9
#define ENTRY_SIZE 12 /* it starts with the line */

struct ruby_lines {
	__u64 entries, unused;
	__u32 count;
	__u64 index;
};

/* The rest of the index is these. */
struct ruby_index_block {
	__u32 count;	/* in all earlier blocks */
	__u64 partials; /* the counts in this block up to each word of `bits` but the first */
	__u64 bits[BLOCK_WORDS];
};

static __always_inline __u32 count_bits(__u64 word)
{
	word -= word >> 1 & 0x5555555555555555;
	word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
	return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* How many entries start at or before the word `at`. 0 if the index cannot be read. */
static __always_inline __u32 ruby_entries_up_to(const struct script_context *context, bool current,
						__u64 index, __u32 at)
{
	struct ruby_index_block *block = (void *)context->script->walker.bytes;
	__u64 word, partial;

	if (at < READY_COUNT)
		return ruby_word(context, current, index + at / READY_PER_WORD * 8ULL) >>
			       at % READY_PER_WORD * READY_BITS &
		       ((1 << READY_BITS) - 1);
	at -= READY_COUNT;
	if (!ruby_read(context, current, block, sizeof(*block),
		       index + READY_WORDS * 8 + at / (BLOCK_WORDS * 64) * sizeof(*block)))
		return 0;
	word = bounded(at / 64, BLOCK_WORDS);
	partial =
		word ? block->partials >> (word - 1) * PARTIAL_BITS & ((1 << PARTIAL_BITS) - 1) : 0;
	return block->count + partial + count_bits(block->bits[word] << (63 - at % 64));
}

/*
 * The line of a frame of the body that has been read, or 0. YJIT writes a frame's pc only when its
 * code first calls out, so the innermost may still be that of an earlier frame in the same place.
 */
static __always_inline __u32 ruby_line(const struct script_context *context, bool current, __u64 pc)
{
	const __u8 *body = context->script->walker.body;
	const struct ruby_lines *lines =
		&FIELD(struct ruby_lines, body, ruby_layout(context->script)->body_lines);
	__u64 at = (pc - FIELD(__u64, body, BODY_CODE)) / 8;
	__u32 entry = lines->count, line;

	if (at > FIELD(__u32, body, BODY_SIZE))
		return 0;
	/* The pc is past the instruction that is running. */
	if (entry > 1)
		entry = ruby_entries_up_to(context, current, lines->index, at - (at > 0));
	if (!entry || entry > lines->count)
		return 0;
	line = ruby_word(context, current, lines->entries + (entry - 1ULL) * ENTRY_SIZE);
	return line >> SCRIPT_POSITION_BITS ? 0 : line;
}
