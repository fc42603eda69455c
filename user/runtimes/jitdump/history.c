/*
 * Changes are sorted into buckets, and within a bucket by age. A change whose size rounds down to
 * 2^LEVEL is in the bucket (LEVEL, start >> LEVEL). So at each level only three buckets can hold
 * changes that cover an address, however the ranges overlap.
 */
#include "runtimes/jitdump/history.h"

#include <string.h>

#include "base/map.h"
#include "base/search.h"
#include "binaries/file.h"

#define BLOCK_SIZE 256
#define MEMO_BITS 10

/* The addresses that a run of changes covers. A search skips the run if they are the wrong ones. */
struct history_block {
	u64 start, end;
};

/* The newest change at an address. Most samples are newer still, and need no search. */
struct history_memo {
	u64 address;
	const struct change *newest;
};

/* A search takes only changes that are at most this new. */
struct limit {
	u64 time, order;
};

static u32 level_of(const struct change *change)
{
	return 31 - (u32)__builtin_clz(change->size);
}

/* One record moves code out of its old range, and then into the new one. */
static u64 order_of(const struct change *change)
{
	return 2 * (u64)change->record + (change->kind != CHANGE_MOVED_OUT);
}

static int compare_bucket(const struct change *change, u32 level, u64 bucket)
{
	return COMPARE(level_of(change), level) ?: COMPARE(change->start >> level, bucket);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return compare_bucket(a, level_of(b), b->start >> level_of(b))
		       ?: COMPARE(order_of(a), order_of(b));
}

int history_add(struct history *history, struct change change)
{
	if (history->changes.count == HISTORY_MAX_CHANGES)
		return FILE_TOO_LARGE;
	return vec_push(&history->changes, change);
}

/* Sorts the new changes, and merges them into the old ones from the end. */
static int merge_new(struct history *history)
{
	struct change *all = history->changes.items, *fresh;
	size_t old = history->indexed, count = history->changes.count - old;

	qsort(all + old, count, sizeof(*all), compare_changes);
	if (!old)
		return 0;
	fresh = malloc(count * sizeof(*fresh));
	if (!fresh)
		return -ENOMEM;
	memcpy(fresh, all + old, count * sizeof(*fresh));
	while (count) {
		struct change *last = &all[old + count - 1];

		if (old && compare_changes(&all[old - 1], &fresh[count - 1]) > 0)
			*last = all[--old];
		else
			*last = fresh[--count];
	}
	free(fresh);
	return 0;
}

int history_index(struct history *history)
{
	size_t count = history->changes.count;

	if (history->indexed == count)
		return 0;
	free(history->memos);
	history->memos = calloc(1 << MEMO_BITS, sizeof(*history->memos));
	history->blocks.count = 0;
	if (!history->memos || vec_reserve(&history->blocks, count / BLOCK_SIZE + 1) ||
	    merge_new(history))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct change *change = &history->changes.items[i];
		struct history_block *block = &history->blocks.items[i / BLOCK_SIZE];

		if (i % BLOCK_SIZE == 0)
			*block = (struct history_block){ UINT64_MAX, 0 };
		block->start = MIN_OF(block->start, change->start);
		block->end = MAX_OF(block->end, change->start + change->size);
		history->levels |= 1U << level_of(change);
	}
	history->blocks.count = (count + BLOCK_SIZE - 1) / BLOCK_SIZE;
	history->indexed = count;
	return 0;
}

/* Whether a change is in an earlier bucket, or in this one and within the limit. */
static bool is_up_to(const struct change *change, u32 level, u64 bucket, struct limit limit)
{
	int side = compare_bucket(change, level, bucket);

	return side < 0 || (!side && change->time <= limit.time && order_of(change) <= limit.order);
}

static const struct change *newest_in_bucket(const struct history *history, u64 address, u32 level,
					     u64 bucket, struct limit limit)
{
	size_t end = search_first_not(i, 0, history->indexed,
				      is_up_to(&history->changes.items[i], level, bucket, limit));

	while (end && !compare_bucket(&history->changes.items[end - 1], level, bucket)) {
		const struct change *change = &history->changes.items[--end];
		const struct history_block *block = &history->blocks.items[end / BLOCK_SIZE];

		if (address - change->start < change->size)
			return change;
		if (address < block->start || address >= block->end)
			end -= end % BLOCK_SIZE;
	}
	return NULL;
}

static const struct change *newest(const struct history *history, u64 address, struct limit limit)
{
	const struct change *best = NULL;

	for (u32 levels = history->levels; levels; levels &= levels - 1) {
		u32 level = (u32)__builtin_ctz(levels);

		for (u64 back = 0; back < 3 && back <= address >> level; back++) {
			const struct change *change = newest_in_bucket(
				history, address, level, (address >> level) - back, limit);

			if (change && (!best || order_of(change) > order_of(best)))
				best = change;
		}
	}
	return best;
}

const struct change *history_before(const struct history *history, u64 address,
				    const struct change *later)
{
	return newest(history, address, (struct limit){ UINT64_MAX, 2 * (u64)later->record - 1 });
}

static const struct change *newest_until(struct history *history, u64 address, u64 time)
{
	struct history_memo *memo = &history->memos[cache_slot(address, MEMO_BITS)];

	/* An empty memo says that address 0 has no code. */
	if (memo->address != address)
		*memo = (struct history_memo){
			address, newest(history, address, (struct limit){ UINT64_MAX, UINT64_MAX })
		};
	if (!memo->newest || memo->newest->time <= time)
		return memo->newest;
	return newest(history, address, (struct limit){ time, UINT64_MAX });
}

enum verdict history_find(struct history *history, u64 address, struct time_span when,
			  const struct change **found)
{
	const struct change *last, *earlier;

	last = history->indexed ? newest_until(history, address, when.until) : NULL;
	/* Nothing runs where code has moved away from, so the sample is older than the move. */
	if (last && last->kind == CHANGE_MOVED_OUT && last->time > when.from)
		last = history_before(history, address, last);
	if (!last || last->kind == CHANGE_MOVED_OUT)
		return last && last->time > when.from ? VERDICT_UNSURE : VERDICT_NONE;
	earlier = last->time > when.from ? history_before(history, address, last) : NULL;
	if (earlier && (earlier->kind != CHANGE_MOVED_OUT || earlier->time > when.from))
		return VERDICT_UNSURE;
	*found = last;
	return VERDICT_FOUND;
}

bool history_has_reuse(struct history *history)
{
	if (history->without_reuse == history->indexed)
		return false;
	for (size_t i = 0; !history->has_reuse && i < history->indexed; i++) {
		const struct change *change = &history->changes.items[i];

		history->has_reuse = history_before(history, change->start, change);
	}
	if (!history->has_reuse)
		history->without_reuse = history->indexed;
	return history->has_reuse;
}

size_t history_memory(const struct history *history)
{
	return history->changes.capacity * sizeof(struct change) +
	       history->blocks.capacity * sizeof(struct history_block) +
	       (history->memos ? sizeof(*history->memos) << MEMO_BITS : 0);
}

void history_free(struct history *history)
{
	vec_free(&history->changes);
	vec_free(&history->blocks);
	free(history->memos);
	*history = (struct history){ 0 };
}
