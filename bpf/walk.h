/* Walking the current task's user stack by its unwind tables. */
#pragma once

#include "bpf/maps.h"

#define NO_WINDOW 1 /* no window starts there */
#define LEAF_SHIFT 7
#define CALLER_SHIFT 4
#define PLAIN_RUN 16
#define REGION_SEARCH_STEPS 10
_Static_assert(MAX_REGIONS <= 1 << REGION_SEARCH_STEPS, "the search must reach every region");

/* A window is aligned, so it lies within one page. */
static __always_inline bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word)
{
	__u64 base = address & ~(__u64)(WINDOW_SIZE - 1);

	if (address % 8)
		return false;
	if (base != memory->base) {
		memory->base = NO_WINDOW;
		if (bpf_probe_read_user(memory->words, WINDOW_SIZE, (void *)base))
			return false;
		memory->base = base;
	}
	*word = memory->words[address % WINDOW_SIZE / 8];
	return true;
}

#include "bpf/step.h"

/*
 * The functions that are not static are verified once each, on their own, which keeps the cost of
 * verification a sum rather than a product. The price is a NULL check for each pointer.
 */

/* `value` if left <= right, else 0; both are below 2^63. A branch would double the paths to verify.
 */
static __always_inline __u32 value_if_at_most(__u64 left, __u64 right, __u32 value)
{
	__s64 above = (__s64)(right - left);

	asm volatile("%0 s>>= 63" : "+r"(above));
	return value & ~above;
}

static __always_inline const union pool_slot *pool_at(__u32 slot)
{
	void *pool = array_at(&current_pool, 0);

	return pool ? array_at(pool, slot) : NULL;
}

static __always_inline const struct unwind_row *row_at(__u32 rows, __u32 index)
{
	const union pool_slot *slot = pool_at(rows + index / 2);

	return slot ? &slot->rows[index & 1] : NULL;
}

static __always_inline __u32 guide_at(__u32 guide, __u32 index)
{
	const union pool_slot *slot = pool_at(guide + index / 4);

	return slot ? slot->guide[index & 3] : 0;
}

/* Of `count` rows, the last that starts by `offset`. The first does. */
__noinline __u32 row_search(__u32 rows, __u32 first, __u32 count, __u32 offset)
{
	for (int i = 0; i < ROW_SEARCH_STEPS && count > 1; i++) {
		const struct unwind_row *row = row_at(rows, first + count / 2);

		if (!row)
			break;
		first += value_if_at_most(row->offset, offset, count / 2);
		count -= count / 2;
	}
	return first;
}

/* The first slot of the last region that starts by `pc`. */
__noinline __u32 region_search(__u32 first, __u32 count, __u64 pc)
{
	for (int i = 0; i < REGION_SEARCH_STEPS && count > 1; i++) {
		const union pool_slot *slot = pool_at(first + count / 2 * REGION_SLOTS);

		if (!slot)
			break;
		first += value_if_at_most(slot->range.start, pc, count / 2 * REGION_SLOTS);
		count -= count / 2;
	}
	return first;
}

/* Fills a cache entry with the rule at `pc` and its extent. Gives 0 if no region holds `pc`. */
__noinline int row_load(const struct process_table *table, __u64 pc, struct cached_row *cached)
{
	const union pool_slot *range, *rows, *guide, *rule;
	const struct unwind_row *row, *next;
	__u32 slot, step, index, offset;
	__u64 end;

	if (!table || !cached || !table->region_count)
		return 0;
	slot = region_search(table->regions, table->region_count, pc);
	range = pool_at(slot);
	rows = pool_at(slot + 1);
	guide = pool_at(slot + 2);
	if (!range || !rows || !guide || pc < range->range.start || pc >= range->range.end)
		return 0;
	offset = pc - range->range.start + rows->table.offset;
	step = offset >> (guide->table_guide.shift & 31);
	index = rows->table.row_count - 1;
	if (step + 1 < guide->table_guide.count) {
		index = guide_at(guide->table_guide.start, step);
		index = row_search(rows->table.rows, index,
				   guide_at(guide->table_guide.start, step + 1) - index + 1,
				   offset);
	}
	row = row_at(rows->table.rows, index);
	rule = row ? pool_at(rows->table.rules + row->rule) : NULL;
	cached->table = table->id;
	cached->start = range->range.start;
	end = range->range.end;
	if (!rows->table.row_count || !rule) {
		cached->rule = FRAME_POINTER_RULE;
	} else {
		cached->rule = rule->rule;
		if (row->offset > rows->table.offset)
			cached->start = pc - (offset - row->offset);
		next = row_at(rows->table.rows, index + 1);
		if (next && index + 1 < rows->table.row_count && pc + (next->offset - offset) < end)
			end = pc + (next->offset - offset);
	}
	cached->size = end - cached->start;
	return 1;
}

static __always_inline struct cached_row *cache_slot(struct scratch *scratch, __u64 key)
{
	return &scratch->cache[key * 0x9e3779b97f4a7c15 >> (64 - ROW_CACHE_BITS)];
}

static __always_inline bool cache_holds(const struct scratch *scratch,
					const struct cached_row *cached, __u64 pc)
{
	return cached->table == scratch->table.id && pc - cached->start < cached->size;
}

static __always_inline void frame_add(struct scratch *scratch, __u64 frame)
{
	scratch->frames[scratch->record.depth++ % MAX_USER_FRAMES] = frame;
	scratch->hash = hash_add(scratch->hash, frame);
}

/* Adds the frame at the state's pc, and steps to its caller. Gives 1 when the walk is over. */
__noinline int walk_frame(struct scratch *scratch)
{
	struct cached_row *cached;
	bool is_leaf;
	__u64 pc;

	if (!scratch)
		return 1;
	pc = scratch->walk.state.pc;
	is_leaf = !scratch->record.depth;
	/* Leaves are spread all over a function, so they share entries more widely. */
	cached = cache_slot(scratch, is_leaf ? pc >> LEAF_SHIFT : pc >> CALLER_SHIFT);
	if (!cache_holds(scratch, cached, pc) && !row_load(&scratch->table, pc, cached))
		return 1;
	frame_add(scratch, unwind_frame(&scratch->walk.state, &cached->rule, is_leaf));
	scratch->record.end = unwind_step(&scratch->walk.state, &cached->rule, &scratch->memory);
	return scratch->record.end != STACK_CONTINUES;
}

/*
 * The same for a run of callers whose rules are cached and of the commonest kind. Where returns are
 * guarded against speculation, a call for each frame would cost more than its step.
 */
__noinline int walk_plain_frames(struct scratch *scratch)
{
	if (!scratch)
		return 1;
#pragma nounroll
	for (int i = 0; i < PLAIN_RUN && scratch->record.depth < MAX_USER_FRAMES; i++) {
		struct unwind_state *state = &scratch->walk.state;
		const struct cached_row *cached = cache_slot(scratch, state->pc >> CALLER_SHIFT);
		const struct unwind_rule *rule = &cached->rule;

		if (!cache_holds(scratch, cached, state->pc) || rule->kind != RULE_OFFSET ||
		    rule->cfa_register != DWARF_SP || rule->flags)
			break;
		frame_add(scratch, unwind_frame(state, rule, false));
		scratch->record.end = unwind_plain(state, rule, &scratch->memory,
						   state->regs[DWARF_SP] + rule->cfa_offset);
		if (scratch->record.end != STACK_CONTINUES)
			return 1;
	}
	return scratch->record.depth >= MAX_USER_FRAMES;
}

static long walk_next(__u32 index __attribute__((unused)), struct scratch **scratch)
{
	return walk_frame(*scratch) || walk_plain_frames(*scratch) ? 1 : 0;
}

/* Leaves the record's end as STACK_CONTINUES if user space has to go on from the state. */
static __always_inline void walk_stack(struct scratch *scratch)
{
	__u32 pid = scratch->key.pid; /* Linux 6.1 takes no key from a function's argument */
	const struct process_table *table = bpf_map_lookup_elem(&tables, &pid);
	struct unwind_state *state = &scratch->walk.state;

	scratch->record.end = STACK_CONTINUES;
	if (!table)
		return;
	scratch->table = *table;
	if (scratch->table.epoch != scratch->record.epoch)
		return;
	scratch->memory.base = NO_WINDOW;
	bpf_loop(MAX_USER_FRAMES, walk_next, &scratch, 0);
	if (scratch->record.end != STACK_CONTINUES)
		return;
	if (scratch->record.depth == MAX_USER_FRAMES) {
		scratch->record.end = STACK_TOO_DEEP;
		return;
	}
	/* The copy will start at this frame, and registers may be saved below it. */
	for (__u32 i = 0; i < DWARF_REGISTERS; i++) {
		if (state->saved >> i & 1)
			bpf_probe_read_user(&state->regs[i], 8, (void *)state->regs[i]);
	}
	state->saved = 0;
}
