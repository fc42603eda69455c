/* The rules that a CPU has looked up of late. A search of the pool costs as much as 100 frames. */
#pragma once

#include "bpf/compat.h"

#define LEAF_SHIFT 7
#define CALLER_SHIFT 4
#define WARMED_FRAMES 96
#define ROW_WORDS (sizeof(struct cached_row) / 8)

static __always_inline struct cached_row *cache_slot(struct scratch *scratch, __u64 key)
{
	return scratch->cache[key * 0x9e3779b97f4a7c15 >> (64 - ROW_CACHE_BITS)];
}

static __always_inline bool cache_holds(const struct scratch *scratch,
					const struct cached_row *cached, __u64 pc)
{
	return cached->table == scratch->table.id && pc - cached->start < cached->size;
}

/* The cache's entry for the frame that comes next. */
static __always_inline struct cached_row *next_cache_slot(struct scratch *scratch)
{
	__u64 pc = scratch->walk.state.pc;

	/* A leaf can be anywhere in a function, so one entry serves more of its addresses. */
	return cache_slot(scratch, scratch->record.depth ? pc >> CALLER_SHIFT : pc >> LEAF_SHIFT);
}

/* Gives whether the first of a pair of entries holds `pc`, if need be by swapping the two. */
static __always_inline bool cache_promote(const struct scratch *scratch, struct cached_row *pair,
					  __u64 pc)
{
	__u64 *words = (__u64 *)pair;

	if (cache_holds(scratch, pair, pc))
		return true;
	for (__u32 i = 0; i < ROW_WORDS; i++) {
		__u64 word = words[i];

		words[i] = words[ROW_WORDS + i];
		words[ROW_WORDS + i] = word;
	}
	barrier();
	return cache_holds(scratch, pair, pc);
}

/*
 * Between two samples, these entries drop out of the CPU's caches. A walk would then wait for them
 * one at a time, since each frame leads to the next. So this loads those of the last stack, all at
 * once. Whatever `frames` holds by now, no harm is done.
 */
SUBPROGRAM(int, cache_warm, struct scratch *, scratch)
{
	if (!scratch)
		return 0;
#pragma nounroll
	for (__u32 i = 1; i < WARMED_FRAMES && i < scratch->last_depth; i++)
		(void)*(volatile __u32 *)&cache_slot(scratch,
						     (scratch->frames[i] - 1) >> CALLER_SHIFT)
			->size;
	return 0;
}
