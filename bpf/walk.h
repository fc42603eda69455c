/* Walking the current task's user stack by its unwind tables. */
#pragma once

#include "bpf/generated.h"
#include "bpf/runs.h"

#define REGION_SEARCH_STEPS 10
_Static_assert(MAX_REGIONS <= 1 << REGION_SEARCH_STEPS, "the search must reach every region");

/*
 * The verifier checks a function that is not static once, on its own, and not again at each call.
 * That keeps loading fast. In return, such a function must check each of its pointers for NULL.
 */

/*
 * `value` if left <= right, and otherwise 0. Both must be below 2^63. It has no branch, because a
 * branch in a search's loop would double the paths to verify in each round.
 */
static __always_inline __u32 value_if_at_most(__u64 left, __u64 right, __u32 value)
{
	__s64 above = (__s64)(right - left);

	asm volatile("%0 s>>= 63" : "+r"(above));
	return value & ~above;
}

static __always_inline const union pool_slot *pool_at(void *pool, __u32 slot)
{
	return array_at(pool, slot);
}

static __always_inline const struct unwind_row *row_at(void *pool, __u32 rows, __u32 index)
{
	const union pool_slot *slot = pool_at(pool, rows + index / 2);

	return slot ? &slot->rows[bounded(index, 2)] : NULL;
}

static __always_inline __u32 guide_at(void *pool, __u32 guide, __u32 index)
{
	const union pool_slot *slot = pool_at(pool, guide + index / 4);

	return slot ? slot->guide[bounded(index, 4)] : 0;
}

/* Among `count` rows from `first`, finds the last one that starts at or before `offset`. */
__noinline __u32 row_search(__u32 rows, __u32 first, __u32 count, __u32 offset)
{
	void *pool = array_at(&current_pool, 0);

	for (int i = 0; pool && i < ROW_SEARCH_STEPS && count > 1; i++) {
		const struct unwind_row *row = row_at(pool, rows, first + count / 2);

		if (!row)
			break;
		first += value_if_at_most(row->offset, offset, count / 2);
		count -= count / 2;
	}
	return first;
}

/* Finds the last region that starts at or before `pc`, and gives its first slot. */
__noinline __u32 region_search(__u32 first, __u32 count, __u64 pc)
{
	void *pool = array_at(&current_pool, 0);

	for (int i = 0; pool && i < REGION_SEARCH_STEPS && count > 1; i++) {
		const union pool_slot *slot = pool_at(pool, first + count / 2 * REGION_SLOTS);

		if (!slot)
			break;
		first += value_if_at_most(slot->range.start, pc, count / 2 * REGION_SLOTS);
		count -= count / 2;
	}
	return first;
}

/* Fills a cache entry with the rule at `pc` and its extent. Gives 0 if no region holds `pc`. */
SUBPROGRAM_OR_INLINE int row_load(const struct process_table *table, __u64 pc,
				  struct cached_row *cached)
{
	const union pool_slot *range, *rows, *guide, *rule;
	const struct unwind_row *row, *next;
	void *pool = array_at(&current_pool, 0);
	__u32 slot, step, index, offset;
	__u64 end;

	if (!pool || !table || !cached || !table->region_count)
		return 0;
	slot = region_search(table->regions, table->region_count, pc);
	range = pool_at(pool, slot);
	rows = pool_at(pool, slot + 1);
	guide = pool_at(pool, slot + 2);
	if (!range || !rows || !guide || pc < range->range.start || pc >= range->range.end)
		return 0;
	offset = pc - range->range.start + rows->table.offset;
	step = offset >> (guide->table_guide.shift & 31);
	index = rows->table.row_count - 1;
	if (step + 1 < guide->table_guide.count) {
		index = guide_at(pool, guide->table_guide.start, step);
		index = row_search(rows->table.rows, index,
				   guide_at(pool, guide->table_guide.start, step + 1) - index + 1,
				   offset);
	}
	row = row_at(pool, rows->table.rows, index);
	rule = row ? pool_at(pool, rows->table.rules + row->rule) : NULL;
	cached->table = table->id;
	cached->start = range->range.start;
	end = range->range.end;
	if (rows->table.rows == GENERATED_ROWS) {
		cached->rule =
			(struct unwind_rule){ RULE_GENERATED, .cfa_offset = rows->table.rules };
	} else if (!rows->table.row_count || !rule) {
		cached->rule = FRAME_POINTER_RULE;
	} else {
		cached->rule = rule->rule;
		rule_mark_for_runs(&cached->rule);
		if (row->offset > rows->table.offset)
			cached->start = pc - (offset - row->offset);
		next = row_at(pool, rows->table.rows, index + 1);
		if (next && index + 1 < rows->table.row_count && pc + (next->offset - offset) < end)
			end = pc + (next->offset - offset);
	}
	cached->size = end - cached->start;
	return 1;
}

static __always_inline void frame_add(struct scratch *scratch, __u64 frame)
{
	frame_set(scratch, scratch->record.depth++, frame, scratch->walk.state.regs[STACK_POINTER]);
	scratch->hash = hash_add(scratch->hash, frame);
}

/* Adds the frame at the state's pc, and steps to its caller. Gives 1 when the walk is over. */
SUBPROGRAM(int, walk_frame, struct scratch *, scratch)
{
	struct cached_row *cached;
	bool is_leaf;
	__u64 pc;

	if (!scratch)
		return 1;
	pc = scratch->walk.state.pc;
	is_leaf = !scratch->record.depth;
	cached = next_cache_slot(scratch);
	if (!cache_promote(scratch, cached, pc) &&
	    (!row_load(&scratch->table, pc, cached) ||
	     (cached->rule.kind == RULE_GENERATED && !generated_rule_choose(scratch, cached))))
		return 1;
	frame_add(scratch, unwind_frame(&scratch->walk.state, &cached->rule, is_leaf));
	scratch->record.end = unwind_step(&scratch->walk.state, &cached->rule, &scratch->memory);
	return scratch->record.end != STACK_CONTINUES;
}

SUBPROGRAM(int, walk_restore_rare, struct scratch *, scratch, const struct unwind_rule *, rule,
	   __u32, known)
{
	if (scratch && rule)
		unwind_restore_rare(&scratch->walk.state, rule, known);
	return 0;
}

/* As walk_frame(), but it also follows the callee-saved registers that few frames need. */
static __always_inline int walk_frame_carefully(struct scratch *scratch)
{
	const struct cached_row *cached = next_cache_slot(scratch);
	__u32 known = scratch->walk.state.known;

	if (walk_frame(scratch))
		return 1;
	walk_restore_rare(scratch, &cached->rule, known);
	return 0;
}

/* bpf_loop() takes only 0 and 1. clang may know that `over` is one of them; the verifier does not.
 */
static __always_inline long loop_result(int over)
{
	return (long)bounded(over, 2);
}

LOOP_STEP(walk_next, struct scratch *, scratch)
{
	return loop_result(walk_frame(*scratch) || walk_run(*scratch));
}

LOOP_STEP(walk_next_carefully, struct scratch *, scratch)
{
	return loop_result(walk_frame_carefully(*scratch));
}

/* Whether the walk has ended for want of a rare register, or user space may yet want one. */
static __always_inline bool walk_lacks_rare(struct scratch *scratch)
{
	__u32 depth = scratch->record.depth;

	if (scratch->record.end == STACK_CONTINUES)
		return depth && depth < MAX_USER_FRAMES;
	return scratch->record.end == STACK_NO_RULE &&
	       rule_needs_rare(&next_cache_slot(scratch)->rule);
}

/* Starts over from the leaf. Ordinary samples never get here, and so pay nothing for it. */
static __always_inline void walk_again_carefully(struct scratch **scratch)
{
	state_from_task(&(*scratch)->walk.state, bpf_get_current_task_btf());
	(*scratch)->record.depth = 0;
	(*scratch)->record.end = STACK_CONTINUES;
	(*scratch)->hash = (*scratch)->record.epoch;
	bpf_loop(MAX_USER_FRAMES, walk_next_carefully, scratch, 0);
}

/* Fetches the process's table. False if it has none for this epoch. */
static __always_inline bool walk_begin(struct scratch *scratch)
{
	__u32 pid = scratch->key.pid; /* Linux 6.1 takes no key from a function's argument */
	const struct process_table *table;
	__u64 changes = control.table_changes;

	scratch->record.end = STACK_CONTINUES;
	scratch->memory.base = NO_WINDOW;
	/* No two processes have the same epoch. */
	if (scratch->table.epoch == scratch->record.epoch && scratch->table_changes == changes)
		return true;
	table = bpf_map_lookup_elem(&tables, &pid);
	if (!table)
		return false;
	scratch->table = *table;
	scratch->table_changes = changes;
	return scratch->table.epoch == scratch->record.epoch;
}

/* Reads the registers of which the state has only the address. */
static __always_inline void state_fetch_saved(struct unwind_state *state)
{
	for (__u32 i = 0; i < DWARF_REGISTERS; i++) {
		if (state->saved >> i & 1)
			bpf_probe_read_user(&state->regs[i], 8, (void *)state->regs[i]);
	}
	state->saved = 0;
}

/* Leaves the record's end as STACK_CONTINUES if user space has to go on from the state. */
static __always_inline void walk_stack(struct scratch *scratch)
{
	if (!walk_begin(scratch))
		return;
	cache_warm(scratch);
	bpf_loop(MAX_USER_FRAMES, walk_next, &scratch, 0);
	scratch->last_depth = scratch->record.depth;
	if (HAS_RARE_REGISTERS && walk_lacks_rare(scratch))
		walk_again_carefully(&scratch);
	if (scratch->record.end != STACK_CONTINUES)
		return;
	if (scratch->record.depth == MAX_USER_FRAMES) {
		scratch->record.end = STACK_TOO_DEEP;
		return;
	}
	/* The copy will start at this frame, and so lack what is saved below it. */
	state_fetch_saved(&scratch->walk.state);
}
