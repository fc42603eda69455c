#include "capture/stacks.h"

#include <string.h>

#include "base/map.h"
#include "capture/generated_rules.h"
#include "capture/parking.h"
#include "unwind/deferred.h"

#define RESUMED_AT_ONCE 256
#define LOOK_AHEAD ((size_t)8)

/* One attempt to finish a stack. */
struct attempt {
	struct binary_store *store;
	const struct process *process;
	u64 interpreter; /* the process's binary, or 0 */
	struct generated_rules generated;
	u64 awaited;		      /* the binary whose table it lacked, or 0 */
	u64 touched[MAX_USER_FRAMES]; /* the starts of the mappings that it passed */
	size_t touched_count;
	u64 frames[MAX_USER_FRAMES];
	u32 bottoms[MAX_USER_FRAMES + 1];
	u32 depth;
	u32 stretch_depth;  /* as in a stack record */
	enum stack_end end; /* if a table was lacking: how the stack ends without it */
};

struct stacks {
	struct stacks_parts parts;
	struct parking *parking;
	struct map by_id;
	VEC(struct stack *) all; /* oldest first, and so mostly in the order of their addresses */
	struct attempt attempt;
};

struct stacks *stacks_new(const struct stacks_parts *parts)
{
	struct stacks *stacks = calloc(1, sizeof(*stacks));

	if (!stacks)
		return NULL;
	stacks->parts = *parts;
	stacks->attempt.store = parts->store;
	stacks->parking =
		parking_new(parts->store, live_tracker(parts->live), parts->parking_bytes);
	if (stacks->parking)
		return stacks;
	free(stacks);
	return NULL;
}

static void stack_visit_scripts(const struct stack *stack,
				void (*visit)(struct script_codes *codes, u64 address))
{
	for (u32 i = 0; stack && stack->codes && i < stack->depth; i++)
		if (address_is_script(stack->frames[i]))
			visit(stack->codes, stack->frames[i]);
}

static void stack_free(struct stack *stack)
{
	stack_visit_scripts(stack, script_codes_release);
	free(stack);
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	parking_free(stacks->parking);
	vec_for_each(stack, &stacks->all)
		stack_free(*stack);
	vec_free(&stacks->all);
	map_free(&stacks->by_id);
	free(stacks);
}

/* A stack that has been waiting is replaced, and the generations that need it still do. */
static int stacks_store(struct stacks *stacks, const struct stack_record *record,
			const struct merged_stack *merged, enum stack_end end,
			struct ktally_error *err)
{
	size_t size = merged->depth * sizeof(*merged->frames);
	struct stack *stack = malloc(sizeof(*stack) + size), *waiting;
	struct map_entry *entry = stack && !vec_reserve(&stacks->all, 1)
					  ? map_insert(&stacks->by_id, record->id)
					  : NULL;

	if (!entry) {
		free(stack);
		return error_no_memory(err);
	}
	waiting = entry->pointer;
	*stack = (struct stack){
		.id = record->id,
		.place = waiting ? waiting->place : stacks->all.count++,
		.generation = waiting ? waiting->generation : record->header.generation,
		.depth = merged->depth,
		.end = end == STACK_WHOLE && merged->end == SCRIPT_TOO_DEEP ? STACK_TOO_DEEP : end,
		.script_end = merged->end,
		.codes = merged->codes,
	};
	memcpy(stack->frames, merged->frames, size);
	stack_visit_scripts(stack, script_codes_hold);
	stack_free(waiting);
	entry->pointer = stacks->all.items[stack->place] = stack;
	return 0;
}

/* Stores the first `depth` of the record's own frames, with no script frames among them. */
static int stacks_store_plain(struct stacks *stacks, const struct stack_record *record, u32 depth,
			      enum stack_end end, struct ktally_error *err)
{
	struct merged_stack plain = { (const u64 *)(record + 1), depth, SCRIPT_ABSENT, NULL };

	return stacks_store(stacks, record, &plain, end, err);
}

static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	struct attempt *attempt = context;
	const struct mapping *mapping = process_find(attempt->process, address);
	size_t count = attempt->touched_count;

	if (!mapping)
		return false;
	if (count < MAX_USER_FRAMES && (!count || attempt->touched[count - 1] != mapping->start))
		attempt->touched[attempt->touched_count++] = mapping->start;
	*region =
		(struct unwind_region){ mapping->start, mapping->end, mapping->offset, NULL, NULL };
	if (binary_table(attempt->store, mapping->binary, &region->table))
		attempt->awaited = mapping->binary;
	if (generated_rules_apply(attempt->store, attempt->interpreter, mapping)) {
		if (generated_rules_find(attempt->store, attempt->interpreter, &attempt->generated))
			attempt->awaited = attempt->interpreter;
		region->generated = &attempt->generated;
	}
	return !attempt->awaited;
}

static bool is_runtime_code(void *context, u64 address)
{
	const struct attempt *attempt = context;
	const struct mapping *mapping = process_find(attempt->process, address);

	return mapping && mapping->binary == attempt->interpreter;
}

/* Goes on from where BPF stopped. */
static void attempt_walk(struct attempt *attempt, const struct stack_record *record)
{
	struct unwind_input input = {
		.find_region = find_region,
		.is_runtime_code = is_runtime_code,
		.context = attempt,
		.bottoms = attempt->bottoms,
		.frames_walked = record->depth,
	};

	unwind_input_from_deferred(&input, deferred_walk_of(record));
	attempt->end = unwind_walk(&input, attempt->frames, &attempt->depth);
	if (!attempt->stretch_depth)
		attempt->stretch_depth = unwind_depth_to_bridge(&input, attempt->depth);
	if (attempt->awaited)
		attempt->end = STACK_QUEUE_FULL;
}

/* A frame-pointer chain runs on through anything. Cuts it at the first frame that is not code. */
static void attempt_verify(struct attempt *attempt, const struct stack_record *record)
{
	const u64 *frames = attempt->frames;
	struct unwind_region region;
	u32 valid = 1;
	u64 last;

	while (valid < record->depth && process_find(attempt->process, frames[valid] - 1))
		valid++;
	attempt->depth = valid;
	attempt->end = STACK_UNVERIFIED;
	last = frames[valid - 1] - (valid > 1);
	if (find_region(attempt, last, &region) && region.table &&
	    unwind_table_rule(region.table, last - region.start + region.offset).kind == RULE_ROOT)
		attempt->end = STACK_WHOLE;
}

static void attempt_run(struct attempt *attempt, const struct parked *work)
{
	const struct stack_record *record = work->record;

	attempt->process = work->process;
	attempt->interpreter = work->interpreter.binary;
	attempt->awaited = attempt->touched_count = 0;
	attempt->depth = record->depth;
	attempt->stretch_depth = record->stretch_depth;
	attempt->end = record->end;
	/* These stay equal, and so hold no anchor, if the walk cannot take a single step. */
	attempt->bottoms[0] = attempt->bottoms[1] = 0;
	memcpy(attempt->frames, record + 1, record->depth * sizeof(*attempt->frames));
	if (record->header.type == RECORD_DEFERRED)
		attempt_walk(attempt, record);
	else if (record->end == STACK_UNVERIFIED && record->depth > 1)
		attempt_verify(attempt, record);
}

static int stacks_store_attempt(struct stacks *stacks, const struct parked *work,
				struct ktally_error *err)
{
	const struct attempt *attempt = &stacks->attempt;
	const struct stack_record *record = work->record;
	bool deferred = record->header.type == RECORD_DEFERRED;
	struct native_stack native = {
		.frames = attempt->frames,
		.depth = attempt->depth,
		.whole = attempt->end == STACK_WHOLE,
		.bottoms = deferred || record->end != STACK_UNVERIFIED ? attempt->bottoms : NULL,
		.first_walked = record->depth,
		.process = work->process,
		.interpreter = work->interpreter,
	};
	struct merged_stack merged =
		scripts_merge(stacks->parts.scripts, record->script_id, &native);

	if (attempt->stretch_depth && merged.end == SCRIPT_TOO_DEEP)
		return stacks_store(stacks, record, &merged, STACK_TOO_DEEP, err);
	if (merged.codes || !attempt->stretch_depth)
		return stacks_store(stacks, record, &merged, attempt->end, err);
	/* Without the runtime's frames there is a hole, so the stack ends there. */
	merged.depth = MIN_OF(merged.depth, attempt->stretch_depth);
	return stacks_store(stacks, record, &merged,
			    merged.end == SCRIPT_RING_FULL ? STACK_RING_FULL : STACK_BAD_FRAME,
			    err);
}

/* Finishes a stack, or has it wait for a table. A finished walk gives BPF the tables it lacked. */
static int stacks_finish(struct stacks *stacks, const struct parked *work, struct ktally_error *err)
{
	const struct stack_record *record = work->record;
	struct attempt *attempt = &stacks->attempt;
	int ret = 0;

	attempt_run(attempt, work);
	if (attempt->awaited) {
		size_t size = record->header.type == RECORD_DEFERRED
				      ? deferred_record_size(record)
				      : sizeof(*record) + record->depth * sizeof(u64);

		if (!parking_add(stacks->parking, work, size, attempt->awaited))
			return stacks_store_plain(stacks, record, 0, STACK_CONTINUES, err);
	} else if (record->header.type == RECORD_DEFERRED && stacks->parts.tables &&
		   attempt->touched_count && !process_has_exited(work->process)) {
		ret = tables_publish(stacks->parts.tables, record->pid, work->process,
				     attempt->interpreter, record->epoch, attempt->touched,
				     attempt->touched_count, err);
	}
	return ret ?: stacks_store_attempt(stacks, work, err);
}

int stacks_define(struct stacks *stacks, const struct stack_record *record,
		  struct ktally_error *err)
{
	bool deferred = record->header.type == RECORD_DEFERRED;
	struct parked work = { .record = record };
	int ret;

	if (stacks_use(stacks, record->id, record->header.generation))
		return 0;
	if (record->header.type == RECORD_KERNEL_STACK)
		return stacks_store_plain(stacks, record, record->depth, record->end, err);
	ret = live_find(stacks->parts.live, record,
			deferred ? deferred_walk_of(record)->state.pc : *(const u64 *)(record + 1),
			&work.process, err);
	if (ret)
		return ret;
	work.interpreter = interpreters_find(stacks->parts.interpreters, record->pid);
	return stacks_finish(stacks, &work, err);
}

/* A sample may be older than the server's word that one of its binaries is an interpreter. */
static void stacks_find_late_interpreter(struct stacks *stacks, struct parked *work)
{
	const struct attempt *attempt = &stacks->attempt;

	for (size_t i = 0; i < attempt->touched_count && !work->interpreter.binary; i++)
		work->interpreter = interpreters_of_binary(
			stacks->parts.interpreters,
			process_find(work->process, attempt->touched[i])->binary);
}

/* BPF gets no table from these walks, because the process may have moved on since. */
int stacks_resume(struct stacks *stacks, u64 deadline, struct ktally_error *err)
{
	struct parking *parking = stacks->parking;
	struct parked parked;
	int ret = 0;

	parking_review(parking, deadline);
	for (int i = 0; !ret && i < RESUMED_AT_ONCE && parking_has_ready(parking); i++) {
		if (parking_peek(parking, &parked))
			return error_no_memory(err);
		attempt_run(&stacks->attempt, &parked);
		if (!stacks->attempt.awaited || parked.overdue) {
			stacks_find_late_interpreter(stacks, &parked);
			ret = stacks_store_attempt(stacks, &parked, err);
			parking_release(parking);
		} else if (parking_wait_again(parking, stacks->attempt.awaited)) {
			ret = error_no_memory(err);
		}
	}
	return ret;
}

bool stacks_can_resume(const struct stacks *stacks)
{
	return parking_has_ready(stacks->parking);
}

u64 stacks_oldest_waiting(const struct stacks *stacks)
{
	return parking_oldest(stacks->parking);
}

const struct stack *stacks_use(struct stacks *stacks, u64 id, u32 generation)
{
	struct stack *stack = map_get(&stacks->by_id, id);

	if (stack && generation_is_before(stack->generation, generation))
		stack->generation = generation;
	return stack;
}

void stacks_expire(struct stacks *stacks, u32 generation)
{
	struct stack **all = stacks->all.items;
	size_t count = stacks->all.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct stack *stack = all[i];

		if (i + 2 * LOOK_AHEAD < count) {
			__builtin_prefetch(all[i + 2 * LOOK_AHEAD]);
			map_prefetch(&stacks->by_id, all[i + LOOK_AHEAD]->id);
		}
		if (generation_is_before(stack->generation, generation)) {
			map_remove(&stacks->by_id, stack->id);
			stack_free(stack);
		} else {
			stack->place = kept;
			all[kept++] = stack;
		}
	}
	stacks->all.count = kept;
}
