#include "builder/heap.h"

#include "analysis/copier.h"
#include "builder/ledger.h"

#define DEFAULT_MAX_BLOCKS (16 << 20)

struct site {
	u32 stack, labels;
};

struct heap {
	const struct builder_options *options;
	const struct tracker *tracker;
	struct ledger ledger;
	/* The first sites have their ids in `carried`, and the others in the present profile. */
	VEC(struct site) sites;
	size_t carried_count;
	struct profile *carried;
	struct map site_numbers; /* of those others, from 1 */
	u64 start_time;
	struct heap_series series;
	bool timeline, lost_frees, unfollowed;
};

struct heap *heap_new(const struct builder_options *options, const struct tracker *tracker,
		      u64 start_time)
{
	struct heap *heap = calloc(1, sizeof(*heap));

	if (heap) {
		heap->options = options;
		heap->tracker = tracker;
		heap->start_time = start_time;
	}
	return heap;
}

void heap_free(struct heap *heap)
{
	if (!heap)
		return;
	ledger_free(&heap->ledger);
	vec_free(&heap->sites);
	profile_free(heap->carried);
	map_free(&heap->site_numbers);
	free(heap);
}

static void heap_mark_time(struct heap *heap, u64 time)
{
	heap_series_add(&heap->series, time > heap->start_time ? time - heap->start_time : 0,
			heap->ledger.bytes);
}

static void heap_note_change(struct heap *heap, const struct event *event, u64 bytes_before)
{
	const struct builder_options *options = heap->options;

	if (heap->ledger.bytes == bytes_before)
		return;
	heap_mark_time(heap, event->time);
	if (options->on_heap_change)
		options->on_heap_change(options->context, event,
					ledger_process_bytes(&heap->ledger, event->pid));
}

static void heap_note_unfollowed(struct heap *heap)
{
	if (!heap->unfollowed)
		log_warn(heap->options->log,
			 "there is no room to follow more than %zu sampled blocks, so some memory "
			 "in "
			 "use is not shown: sample less often, with more bytes for each sample",
			 heap->ledger.block_count);
	heap->unfollowed = true;
}

int heap_add_sample(struct heap *heap, const struct event *event, u32 stack, u32 labels,
		    struct ktally_error *err)
{
	struct map_entry *number = map_insert(&heap->site_numbers, (u64)stack << 32 | labels);
	bool follow = heap->ledger.block_count < (heap->options->max_blocks ?: DEFAULT_MAX_BLOCKS);
	u64 before = heap->ledger.bytes;

	if (!number || (!number->value && vec_push(&heap->sites, (struct site){ stack, labels })))
		return error_no_memory(err);
	number->value = number->value ?: heap->sites.count;
	if (ledger_allocate(&heap->ledger, event, (u32)number->value - 1, follow))
		return error_no_memory(err);
	if (!follow)
		heap_note_unfollowed(heap);
	heap->timeline = event->sample.fields & SAMPLE_HAS_TIME;
	heap_note_change(heap, event, before);
	return 0;
}

static bool has_ended(const struct heap *heap, u32 pid)
{
	const struct process *process = tracker_process(heap->tracker, pid);

	return !process || process_has_exited(process);
}

void heap_apply(struct heap *heap, const struct event *event)
{
	u64 before = heap->ledger.bytes;

	if (event->type == EVENT_FREE) {
		if (event->free.unfollowed)
			heap_note_unfollowed(heap);
		ledger_release(&heap->ledger, event->pid, event->free.block, event->free.size);
	} else if (event->type == EVENT_LOST_FREES) {
		heap->lost_frees = true;
	} else if (event->type == EVENT_COMM && event->comm.exec && !event->comm.may_go_on) {
		ledger_end_process(&heap->ledger, event->pid, false);
	} else if ((event->type == EVENT_EXIT && has_ended(heap, event->pid)) ||
		   (event->type == EVENT_FORK && event->pid == event->tid)) {
		ledger_end_process(&heap->ledger, event->pid, true);
	}
	heap_note_change(heap, event, before);
}

/* Gives the first `count` sites their ids in another profile. */
static int heap_move_sites(struct heap *heap, size_t count, const struct profile *from,
			   struct profile *to, struct ktally_error *err)
{
	struct copier *copier = copier_new(to, from);
	int ret;

	if (!copier)
		return error_no_memory(err);
	for (struct site *site = heap->sites.items; count--; site++)
		*site = (struct site){ copier_stack(copier, site->stack),
				       copier_labels(copier, site->labels, NULL, NULL) };
	ret = copier_status(copier, err);
	copier_free(copier);
	return ret;
}

static void set_pair(u64 *values, struct amount amount)
{
	values[0] = (amount.object_parts + OBJECT_PARTS / 2) / OBJECT_PARTS;
	values[1] = amount.bytes;
}

int heap_fill(struct heap *heap, struct columns *columns, u64 time, struct profile *profile,
	      struct ktally_error *err)
{
	int ret = heap->carried
			  ? heap_move_sites(heap, heap->carried_count, heap->carried, profile, err)
			  : 0;

	for (u32 i = 0; !ret && i < heap->ledger.sites.count; i++) {
		const struct site_sums *sums = &heap->ledger.sites.items[i];
		u64 values[HEAP_TYPE_COUNT];

		set_pair(values + HEAP_ALLOC_OBJECTS, sums->allocated);
		set_pair(values + HEAP_INUSE_OBJECTS,
			 (struct amount){ sums->live.object_parts + sums->abandoned.object_parts,
					  sums->live.bytes + sums->abandoned.bytes });
		set_pair(values + HEAP_PEAK_OBJECTS, ledger_at_peak(&heap->ledger, i));
		columns_add_heap(columns, values, profile, heap->sites.items[i].stack,
				 heap->sites.items[i].labels);
	}
	heap_mark_time(heap, time);
	if (heap->timeline)
		heap_series_store(&heap->series, profile);
	if (heap->lost_frees)
		profile_add_comment(profile, LOST_FREES_COMMENT);
	if (heap->unfollowed)
		profile_add_comment(profile, UNFOLLOWED_COMMENT);
	return ret ?: profile_status(profile, err);
}

/* The records of some exits are lost. */
static void heap_sweep(struct heap *heap)
{
	VEC(u32) ended = { 0 };

	map_for_each(entry, &heap->ledger.processes)
		if (has_ended(heap, (u32)entry->key) && vec_push(&ended, (u32)entry->key))
			break;
	vec_for_each(pid, &ended)
		ledger_end_process(&heap->ledger, *pid, true);
	vec_free(&ended);
}

int heap_carry_over(struct heap *heap, const struct profile *profile, u64 time,
		    struct ktally_error *err)
{
	size_t kept = 0;

	heap_sweep(heap);
	for (size_t i = 0; i < heap->ledger.sites.count; i++)
		if (heap->ledger.sites.items[i].live.object_parts)
			heap->sites.items[kept++] = heap->sites.items[i];
	heap->sites.count = heap->carried_count = kept;
	map_free(&heap->site_numbers);
	heap->start_time = time;
	heap->series = (struct heap_series){ .last = heap->ledger.bytes };
	profile_free(heap->carried);
	heap->carried = profile_new();
	if (!heap->carried || ledger_turn_page(&heap->ledger))
		return error_no_memory(err);
	return heap_move_sites(heap, kept, profile, heap->carried, err);
}
