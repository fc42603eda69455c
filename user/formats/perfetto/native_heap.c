#include "formats/perfetto/native_heap.h"

#include <string.h>

#include "formats/perfetto/dump_list.h"

#define JAVA_HEAP "com.android.art"
#define MALLOC_HEAP "libc.malloc"
#define UNNAMED_HEAP "unknown"

enum {
	ALLOCATIONS,
	ALLOCATED_BYTES,
	FREES,
	FREED_BYTES,
	COUNTER_COUNT
};

struct heap_counts {
	u64 of[COUNTER_COUNT];
};

/*
 * While its dump is open, `stack` is the sequence's own id, and the counters are as the trace gives
 * them.
 */
struct heap_change {
	s64 time;
	u64 stack;
	u32 pid, heap;
	struct heap_counts counts;
};

struct heap_key {
	u32 pid, name;
};

struct counter_key {
	u64 given_stack, sequence;
	u32 heap, stack;
};

struct stack_total {
	u32 stack;
	s64 of[COUNTER_COUNT];
};

/* A heap as it was at some time. */
struct heap_state {
	struct map numbers; /* of the totals, by stack */
	VEC(struct stack_total) totals;
};

static const char *const malloc_types[] = { "Total malloc count", "Total malloc size",
					    "Unreleased malloc count", "Unreleased malloc size",
					    NULL };
static const char *const java_types[] = { "Total allocation count", "Total allocation size", NULL };
static const char *const other_types[] = { "Total count", "Total size", "Unreleased count",
					   "Unreleased size", NULL };

void open_dump_free(struct open_dump *dump)
{
	id_tables_free(&dump->tables);
	vec_free(&dump->samples);
}

void native_heaps_free(struct native_heaps *heaps)
{
	intern_free(&heaps->heaps);
	intern_free(&heaps->counters);
	vec_free(&heaps->latest);
	vec_free(&heaps->changes);
}

static const char *const *types_of(const struct reading *reading, u32 name)
{
	if (strcmp(reading_text(reading, name), JAVA_HEAP) == 0)
		return java_types;
	return strcmp(reading_text(reading, name), MALLOC_HEAP) == 0 ? malloc_types : other_types;
}

bool native_heap_has_samples(const Pfread__Heap *packet)
{
	for (size_t i = 0; i < packet->n_dumps; i++) {
		if (packet->dumps[i]->n_counters)
			return true;
	}
	return false;
}

static struct heap_counts counts_of(const Pfread__Heap__Dump *dump,
				    const Pfread__Heap__Counters *given)
{
	/* Old recorders, known by not stating their interval, wrote a wrong count for the peak. */
	if (given->has_peak_bytes)
		return (struct heap_counts){ { dump->requested_interval ? given->peak_count : 0,
					       given->peak_bytes } };
	return (struct heap_counts){ { given->allocations, given->allocated_bytes, given->frees,
				       given->freed_bytes } };
}

static void add_samples(struct native_heaps *heaps, struct open_dump *open,
			const Pfread__Heap__Dump *dump)
{
	const ProtobufCBinaryData unnamed = { strlen(UNNAMED_HEAP), (u8 *)UNNAMED_HEAP };
	struct reading *reading = heaps->reading;
	struct heap_key key = { (u32)dump->pid,
				reading_string(reading, dump->heap.len ? dump->heap : unnamed) };
	struct heap_change sample = { .time = (s64)dump->time, .pid = key.pid };

	reading_note(reading, FLAW_OVERRUN, dump->overran);
	reading_note(reading, FLAW_CORRUPTION, dump->corrupted);
	reading_note(reading, FLAW_REJECTION, dump->rejected);
	reading_note(reading, FLAW_GUARDRAIL, dump->hit_guardrail);
	reading_note(reading, FLAW_CLIENT_ERROR, dump->client_error != 0);
	sample.heap = reading_number(reading, &heaps->heaps, &key, sizeof(key));
	for (size_t i = 0; i < dump->n_counters; i++) {
		sample.stack = dump->counters[i]->stack;
		sample.counts = counts_of(dump, dump->counters[i]);
		reading_ok(reading, vec_push(&open->samples, sample));
	}
}

static void add_change(struct native_heaps *heaps, const struct counter_key *key,
		       struct heap_change change)
{
	struct reading *reading = heaps->reading;
	u32 id = reading_number(reading, &heaps->counters, key, sizeof(*key));
	struct heap_counts given = change.counts, *latest;
	const struct heap_key *heap = intern_data(&heaps->heaps, key->heap - 1);
	/* The runtime reports no frees. Those that the profiler infers for it are wrong. */
	size_t telling = types_of(reading, heap->name) == java_types ? FREES : COUNTER_COUNT;
	bool changed = false;

	if (id > heaps->latest.count)
		reading_ok(reading, vec_push(&heaps->latest, (struct heap_counts){ 0 }));
	if (reading->status)
		return;
	latest = &heaps->latest.items[id - 1];
	for (size_t i = 0; i < COUNTER_COUNT; i++) {
		if ((s64)given.of[i] < (s64)latest->of[i]) {
			reading_note(reading, FLAW_FALLING_COUNTER, 1);
			return;
		}
		change.counts.of[i] -= latest->of[i];
		changed |= i < telling && change.counts.of[i] != 0;
	}
	*latest = given;
	change.stack = key->stack;
	if (changed)
		reading_ok(reading, vec_push(&heaps->changes, change));
}

void native_heaps_add(struct native_heaps *heaps, u32 sequence, struct open_dump *dump,
		      struct id_tables *tables, const Pfread__Heap *packet)
{
	struct reading *reading = heaps->reading;

	/* Old recorders count from 0 again in each dump. */
	reading_note(reading, FLAW_GAP,
		     packet->index != dump->next_index && (packet->index || dump->samples.count));
	dump->next_index = packet->index + 1;
	id_tables_add_inline(&dump->tables, reading, packet);
	for (size_t i = 0; i < packet->n_dumps; i++) {
		if (reading_wants_process(reading, (u32)packet->dumps[i]->pid))
			add_samples(heaps, dump, packet->dumps[i]);
	}
	if (packet->continued || reading->status)
		return;
	vec_for_each(sample, &dump->samples) {
		struct counter_key key = { sample->stack, sequence, sample->heap, 0 };

		key.stack = catalog_add_stack(heaps->catalog, &dump->tables, sample->stack)
				    ?: catalog_add_stack(heaps->catalog, tables, sample->stack);
		if (key.stack)
			add_change(heaps, &key, *sample);
		else
			reading_note(reading, FLAW_UNKNOWN_STACK, 1);
	}
	open_dump_free(dump);
}

/* Changes that belong to the same dump compare equal. */
static int compare_dumps(const struct heap_change *a, const struct heap_change *b)
{
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->time, b->time) ?: COMPARE(a->heap, b->heap);
}

static int compare_changes(const void *left, const void *right)
{
	const struct heap_change *a = left, *b = right;

	return compare_dumps(a, b) ?: COMPARE(a->stack, b->stack);
}

static bool ends_dump(const struct native_heaps *heaps, const struct heap_change *change)
{
	return change + 1 == heaps->changes.items + heaps->changes.count ||
	       compare_dumps(change, change + 1);
}

static struct subject subject_of(const struct native_heaps *heaps, const struct heap_change *change)
{
	const struct heap_key *key = intern_data(&heaps->heaps, change->heap - 1);

	return (struct subject){ change->time, change->time, key->pid, key->name };
}

/* All dumps are on one clock, so either all are converted or none is. */
static void order_by_trace_time(struct native_heaps *heaps, const struct clocks *clocks)
{
	bool converted = true;

	vec_for_each(change, &heaps->changes) {
		struct stamp stamp = { PERFETTO_COARSE_CLOCK, (u64)change->time };

		converted = clocks_convert(clocks, stamp, &change->time);
	}
	vec_sort(&heaps->changes, compare_changes);
	if (converted)
		return;
	vec_for_each(change, &heaps->changes)
		reading_note(heaps->reading, FLAW_NO_CLOCK, ends_dump(heaps, change));
	heaps->changes.count = 0;
}

/* Returns the sample types that suit all of the selected dumps. */
static const char *const *check_selection(struct native_heaps *heaps)
{
	struct reading *reading = heaps->reading;
	VEC(struct subject) dumps = { 0 };
	const char *const *common = NULL;

	vec_for_each(change, &heaps->changes) {
		struct subject dump = subject_of(heaps, change);
		const char *const *types;

		if (!ends_dump(heaps, change))
			continue;
		reading_ok(reading, vec_push(&dumps, dump));
		types = types_of(reading, dump.heap);
		if (reading_wants_time(reading, change->time))
			common = !common || common == types ? types : other_types;
	}
	dump_list_check(reading, dumps.items, dumps.count);
	vec_free(&dumps);
	return common;
}

/*
 * Each dump repeats the stacks of those before it, so a small trace can make very large profiles.
 */
static void check_size(struct native_heaps *heaps)
{
	struct reading *reading = heaps->reading;
	struct map seen = { 0 }, dump_sizes = { 0 };
	u64 total = 0;

	vec_for_each(change, &heaps->changes) {
		struct map_entry *size = reading_slot(reading, &dump_sizes, change->heap);
		size_t depth;

		catalog_stack(heaps->catalog, (u32)change->stack, &depth);
		if (!reading_slot(reading, &seen, (u64)change->heap << 32 | change->stack)->value++)
			size->value += results_sample_size(depth);
		if (ends_dump(heaps, change) && reading_wants_time(reading, change->time))
			total += size->value;
	}
	results_check_size(reading, total);
	map_free(&seen);
	map_free(&dump_sizes);
}

static void apply_change(struct reading *reading, struct heap_state *state,
			 const struct heap_change *change)
{
	struct map_entry *number = reading_slot(reading, &state->numbers, change->stack);
	struct stack_total fresh = { .stack = (u32)change->stack }, *total;

	if (!number->value && reading_ok(reading, vec_push(&state->totals, fresh)))
		number->value = state->totals.count;
	if (!number->value)
		return;
	total = &state->totals.items[number->value - 1];
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		total->of[i] = add_saturating(total->of[i], change->counts.of[i]);
}

static void deliver_dump(struct results *results, const struct subject *dump,
			 const struct heap_state *state, const char *const *common_types)
{
	const char *const *types = types_of(results->reading, dump->heap);

	results_begin(results, dump, results->reading->options->split ? types : common_types);
	vec_for_each(total, &state->totals) {
		s64 values[4] = { total->of[ALLOCATIONS], total->of[ALLOCATED_BYTES] };

		if (types != java_types) {
			values[2] = total->of[ALLOCATIONS] - total->of[FREES];
			values[3] = total->of[ALLOCATED_BYTES] - total->of[FREED_BYTES];
		}
		results_add(results, total->stack, values);
	}
}

void native_heaps_deliver(struct native_heaps *heaps, const struct clocks *clocks,
			  struct results *results)
{
	struct reading *reading = heaps->reading;
	u32 count = intern_count(&heaps->heaps);
	struct heap_state *states = reading_calloc(reading, count, sizeof(*states));
	const char *const *common_types;

	if (!states)
		return;
	order_by_trace_time(heaps, clocks);
	common_types = check_selection(heaps);
	check_size(heaps);
	vec_for_each(change, &heaps->changes) {
		struct subject dump = subject_of(heaps, change);

		if (reading->status)
			break;
		apply_change(reading, &states[change->heap - 1], change);
		if (ends_dump(heaps, change) && reading_wants_time(reading, change->time))
			deliver_dump(results, &dump, &states[change->heap - 1], common_types);
	}
	for (u32 i = 0; i < count; i++) {
		map_free(&states[i].numbers);
		vec_free(&states[i].totals);
	}
	free(states);
}
