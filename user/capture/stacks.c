#include "capture/stacks.h"

#include <string.h>

#include "base/map.h"
#include "unwind/walk.h"

struct stacks {
	struct live *live;
	struct unwind_cache *cache;
	struct tables *tables;
	struct map by_id;
	/* Of the walk in progress. */
	const struct process *process;
	u64 touched[MAX_USER_FRAMES]; /* the starts of its mappings */
	size_t touched_count;
	u64 frames[MAX_USER_FRAMES];
};

struct stacks *stacks_new(struct live *live, struct unwind_cache *cache, struct tables *tables)
{
	struct stacks *stacks = calloc(1, sizeof(*stacks));

	if (!stacks)
		return NULL;
	stacks->live = live;
	stacks->cache = cache;
	stacks->tables = tables;
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	map_for_each(entry, &stacks->by_id)
		free(entry->pointer);
	map_free(&stacks->by_id);
	free(stacks);
}

static int stacks_store(struct stacks *stacks, const struct stack_record *record, const u64 *frames,
			u32 depth, enum stack_end end, struct ktally_error *err)
{
	struct stack *stack = malloc(sizeof(*stack) + depth * sizeof(*frames));
	struct map_entry *entry = stack ? map_insert(&stacks->by_id, record->id) : NULL;

	if (!entry) {
		free(stack);
		return error_no_memory(err);
	}
	*stack = (struct stack){ record->header.generation, depth, end };
	memcpy(stack->frames, frames, depth * sizeof(*frames));
	entry->pointer = stack;
	return 0;
}

static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	struct stacks *stacks = context;
	const struct mapping *mapping = process_find(stacks->process, address);
	size_t count = stacks->touched_count;

	if (!mapping)
		return false;
	if (count < MAX_USER_FRAMES && (!count || stacks->touched[count - 1] != mapping->start))
		stacks->touched[stacks->touched_count++] = mapping->start;
	*region = (struct unwind_region){ mapping->start, mapping->end, mapping->offset,
					  unwind_cache_get(stacks->cache, mapping->binary) };
	return true;
}

/* Goes on from where BPF stopped, and gives BPF the tables that it lacked. */
static int stacks_finish(struct stacks *stacks, const struct stack_record *record,
			 const u64 *frames, struct ktally_error *err)
{
	const struct deferred_walk *walk = (const void *)(frames + record->depth);
	struct unwind_input input = {
		.state = walk->state,
		.stack = (const u8 *)(walk + 1),
		.stack_address = walk->stack_address,
		.stack_size = walk->stack_size,
		.find_region = find_region,
		.context = stacks,
		.frames_walked = record->depth,
	};
	enum stack_end end;
	u32 depth;
	int ret = live_find(stacks->live, record, walk->state.pc, &stacks->process, err);

	if (ret)
		return ret;
	stacks->touched_count = 0;
	memcpy(stacks->frames, frames, record->depth * sizeof(*frames));
	end = unwind_walk(&input, stacks->frames, &depth);
	if (stacks->tables && stacks->touched_count && !process_has_exited(stacks->process))
		ret = tables_publish(stacks->tables, record->pid, stacks->process, record->epoch,
				     stacks->touched, stacks->touched_count, err);
	return ret ?: stacks_store(stacks, record, stacks->frames, depth, end, err);
}

/* A frame-pointer chain runs on through anything. Cuts it at the first frame that is not code. */
static enum stack_end stacks_verify(struct stacks *stacks, const u64 *frames, u32 *depth)
{
	struct unwind_region region;
	u32 valid = 1;
	u64 last;

	while (valid < *depth && process_find(stacks->process, frames[valid] - 1))
		valid++;
	*depth = valid;
	last = frames[valid - 1] - (valid > 1);
	if (find_region(stacks, last, &region) && region.table &&
	    unwind_table_rule(region.table, last - region.start + region.offset).kind == RULE_ROOT)
		return STACK_WHOLE;
	return STACK_UNVERIFIED;
}

int stacks_define(struct stacks *stacks, const struct stack_record *record,
		  struct ktally_error *err)
{
	const u64 *frames = (const u64 *)(record + 1);
	enum stack_end end = record->end;
	u32 depth = record->depth;
	int ret;

	if (record->header.type == RECORD_DEFERRED)
		return stacks_finish(stacks, record, frames, err);
	if (stacks_use(stacks, record->id, record->header.generation))
		return 0;
	if (record->header.type == RECORD_USER_STACK) {
		ret = live_find(stacks->live, record, frames[0], &stacks->process, err);
		if (ret)
			return ret;
		if (end == STACK_UNVERIFIED && depth > 1)
			end = stacks_verify(stacks, frames, &depth);
	}
	return stacks_store(stacks, record, frames, depth, end, err);
}

/* Generations wrap around. */
static bool is_before(u32 generation, u32 other)
{
	return (s32)(generation - other) < 0;
}

const struct stack *stacks_use(struct stacks *stacks, u64 id, u32 generation)
{
	struct stack *stack = map_get(&stacks->by_id, id);

	if (stack && is_before(stack->generation, generation))
		stack->generation = generation;
	return stack;
}

void stacks_expire(struct stacks *stacks, u32 generation)
{
	VEC(u64) expired = { 0 };

	map_for_each(entry, &stacks->by_id) {
		const struct stack *stack = entry->pointer;

		if (is_before(stack->generation, generation) && vec_push(&expired, entry->key))
			break;
	}
	vec_for_each(id, &expired) {
		free(map_get(&stacks->by_id, *id));
		map_remove(&stacks->by_id, *id);
	}
	vec_free(&expired);
}
