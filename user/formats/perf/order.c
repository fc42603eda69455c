#include "formats/perf/order.h"

#define BLOCK_SIZE ((size_t)96 << 10)
#define READ_AHEAD 512

/* A timed_record in less room. Most bodies are hardly larger, and millions may be waiting. */
struct stored_record {
	u64 time, offset;
	u32 size, attr, part;
	u16 type, misc;
};

/* Records in their order of arrival, each followed by its body. */
struct order_block {
	size_t size, used;
	size_t users; /* the number of runs in it, plus one while it is being filled */
	u8 data[];
};

struct order_run {
	u64 time; /* of its next record */
	u64 serial;
	struct order_block *block;
	size_t next, end;
};

static size_t stored_size(u32 body_size)
{
	return sizeof(struct stored_record) + (((size_t)body_size + 7) & ~(size_t)7);
}

static struct stored_record *record_at(struct order_block *block, size_t offset)
{
	return (struct stored_record *)(block->data + offset);
}

static void block_release(struct order *order, struct order_block *block)
{
	if (!block || --block->users)
		return;
	order->size -= block->size;
	free(block);
}

void order_free(struct order *order)
{
	vec_for_each(run, &order->heap)
		block_release(order, run->block);
	block_release(order, order->block);
	block_release(order, order->spent);
	vec_free(&order->heap);
}

static bool run_before(const struct order_run *a, const struct order_run *b)
{
	return a->time < b->time || (a->time == b->time && a->serial < b->serial);
}

/* Moves the current run into the heap, in which order_add() has reserved room. */
static void close_run(struct order *order)
{
	struct order_block *block = order->block;
	struct order_run *heap = order->heap.items, run;
	size_t slot;

	if (!block || order->run_start == block->used)
		return;
	run = (struct order_run){ .time = record_at(block, order->run_start)->time,
				  .serial = order->runs++,
				  .block = block,
				  .next = order->run_start,
				  .end = block->used };
	block->users++;
	order->run_start = block->used;
	for (slot = order->heap.count++; slot && run_before(&run, &heap[(slot - 1) / 2]);
	     slot = (slot - 1) / 2)
		heap[slot] = heap[(slot - 1) / 2];
	heap[slot] = run;
}

static int next_block(struct order *order, size_t wanted)
{
	size_t size = MAX_OF(wanted, BLOCK_SIZE);
	struct order_block *block = malloc(sizeof(*block) + size);

	if (!block)
		return -ENOMEM;
	*block = (struct order_block){ .size = size, .users = 1 };
	close_run(order);
	block_release(order, order->block);
	order->block = block;
	order->run_start = 0;
	order->size += size;
	return 0;
}

int order_add(struct order *order, const struct timed_record *record)
{
	size_t size = stored_size(record->record.size);
	struct stored_record *stored;

	/* Reserve room for the run that may end here, and for the one that then begins. */
	if (vec_reserve(&order->heap, 2))
		return -ENOMEM;
	if (record->time < order->last_time)
		close_run(order);
	if ((!order->block || size > order->block->size - order->block->used) &&
	    next_block(order, size))
		return -ENOMEM;
	stored = record_at(order->block, order->block->used);
	*stored = (struct stored_record){ .time = record->time,
					  .offset = record->record.offset,
					  .size = record->record.size,
					  .attr = record->attr,
					  .part = record->part,
					  .type = (u16)record->record.type,
					  .misc = record->record.misc };
	memcpy(stored + 1, record->record.body, record->record.size);
	order->block->used += size;
	order->last_time = record->time;
	return 0;
}

static void sift_down(struct order *order)
{
	struct order_run *heap = order->heap.items;
	size_t count = order->heap.count;

	for (size_t slot = 0, child = 1; child < count; slot = child, child = 2 * slot + 1) {
		struct order_run parent;

		if (child + 1 < count && run_before(&heap[child + 1], &heap[child]))
			child++;
		if (!run_before(&heap[child], &heap[slot]))
			break;
		parent = heap[slot];
		heap[slot] = heap[child];
		heap[child] = parent;
	}
}

const struct timed_record *order_take(struct order *order, u64 limit)
{
	const struct stored_record *record;
	struct order_run *run;

	block_release(order, order->spent);
	order->spent = NULL;
	close_run(order);
	run = order->heap.items;
	if (!order->heap.count || run->time > limit)
		return NULL;
	record = record_at(run->block, run->next);
	order->taken = (struct timed_record){
		.record = { (const u8 *)(record + 1), record->offset, record->size, record->type,
			    record->misc },
		.time = record->time,
		.attr = record->attr,
		.part = record->part,
	};
	run->next += stored_size(record->size);
	/* A round of records is larger than the CPU's caches. */
	__builtin_prefetch(run->block->data + MIN_OF(run->next + READ_AHEAD, run->end));
	__builtin_prefetch(run->block->data + MIN_OF(run->next + READ_AHEAD + 64, run->end));
	if (run->next < run->end) {
		run->time = record_at(run->block, run->next)->time;
	} else {
		order->spent = run->block;
		*run = order->heap.items[--order->heap.count];
	}
	sift_down(order);
	return &order->taken;
}
