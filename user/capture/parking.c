#include "capture/parking.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/queue.h>

#include "base/map.h"
#include "base/vec.h"

/* A record ends with whole chunks of stack, so pieces that are cut from its end line up. */
#define PIECE_SIZE (STACK_CHUNK / 2)

struct piece {
	u32 references, checksum;
	u8 bytes[PIECE_SIZE];
};

/* A record is its head, which is shorter than a piece, and then its pieces. */
struct entry {
	STAILQ_ENTRY(entry) link;
	struct process *process;
	struct interpreter interpreter;
	u64 time;
	u32 head_size, piece_count;
	bool overdue;
	struct piece *pieces[]; /* the head follows them */
};

STAILQ_HEAD(entry_list, entry);

/* The records that wait for one table. */
struct group {
	u64 binary;
	u64 oldest;
	struct entry_list entries;
	SLIST_ENTRY(group) link;
};

struct parking {
	struct binary_store *store;
	struct tracker *tracker;
	size_t size, limit;
	struct map pieces; /* by checksum */
	SLIST_HEAD(, group) groups;
	struct entry_list ready;
	VEC(u64) whole; /* the record that was last shown */
};

struct parking *parking_new(struct binary_store *store, struct tracker *tracker, size_t limit)
{
	struct parking *parking = calloc(1, sizeof(*parking));

	if (!parking)
		return NULL;
	*parking = (struct parking){ .store = store, .tracker = tracker, .limit = limit };
	STAILQ_INIT(&parking->ready);
	return parking;
}

/* Finds or makes a piece with these bytes. NULL if out of memory. */
static struct piece *piece_get(struct parking *parking, const u8 *bytes)
{
	u32 checksum = libdeflate_crc32(0, bytes, PIECE_SIZE);
	struct piece *piece = map_get(&parking->pieces, checksum);
	struct map_entry *known;

	if (piece && !memcmp(piece->bytes, bytes, PIECE_SIZE)) {
		piece->references++;
		return piece;
	}
	piece = malloc(sizeof(*piece));
	known = piece ? map_insert(&parking->pieces, checksum) : NULL;
	if (!known) {
		free(piece);
		return NULL;
	}
	piece->references = 1;
	piece->checksum = checksum;
	memcpy(piece->bytes, bytes, PIECE_SIZE);
	known->pointer = piece;
	parking->size += sizeof(*piece);
	return piece;
}

static void piece_put(struct parking *parking, struct piece *piece)
{
	if (!piece || --piece->references)
		return;
	if (map_get(&parking->pieces, piece->checksum) == piece)
		map_remove(&parking->pieces, piece->checksum);
	parking->size -= sizeof(*piece);
	free(piece);
}

static size_t entry_size(size_t head_size, size_t piece_count)
{
	return sizeof(struct entry) + piece_count * sizeof(struct piece *) + head_size;
}

static u8 *entry_head(struct entry *entry)
{
	return (u8 *)(entry->pieces + entry->piece_count);
}

static void entry_free(struct parking *parking, struct entry *entry)
{
	for (u32 i = 0; i < entry->piece_count; i++)
		piece_put(parking, entry->pieces[i]);
	tracker_release_process(parking->tracker, entry->process);
	parking->size -= entry_size(entry->head_size, entry->piece_count);
	free(entry);
}

static int parking_enqueue(struct parking *parking, struct entry *entry, u64 binary)
{
	struct group *group;

	SLIST_FOREACH(group, &parking->groups, link)
	if (group->binary == binary)
		break;
	if (!group) {
		group = malloc(sizeof(*group));
		if (!group)
			return -ENOMEM;
		*group = (struct group){ .binary = binary, .oldest = UINT64_MAX };
		STAILQ_INIT(&group->entries);
		SLIST_INSERT_HEAD(&parking->groups, group, link);
	}
	group->oldest = MIN_OF(group->oldest, entry->time);
	STAILQ_INSERT_TAIL(&group->entries, entry, link);
	return 0;
}

int parking_add(struct parking *parking, const struct parked *parked, size_t size, u64 binary)
{
	size_t head_size = size % PIECE_SIZE, piece_count = size / PIECE_SIZE;
	const u8 *bytes = (const u8 *)parked->record;
	struct entry *entry;
	bool whole;

	if (parking->size + size > parking->limit)
		return -ENOSPC;
	entry = calloc(1, entry_size(head_size, piece_count));
	if (!entry)
		return -ENOMEM;
	parking->size += entry_size(head_size, piece_count);
	entry->time = parked->record->header.time;
	entry->interpreter = parked->interpreter;
	entry->head_size = (u32)head_size;
	entry->piece_count = (u32)piece_count;
	memcpy(entry_head(entry), bytes, head_size);
	entry->process = tracker_keep_process(parked->process);
	whole = entry->process;
	for (size_t i = 0; whole && i < piece_count; i++) {
		entry->pieces[i] = piece_get(parking, bytes + head_size + i * PIECE_SIZE);
		whole = entry->pieces[i];
	}
	if (whole && !parking_enqueue(parking, entry, binary))
		return 0;
	entry_free(parking, entry);
	return -ENOMEM;
}

static void group_expire(struct parking *parking, struct group *group, u64 deadline)
{
	struct entry_list rest = STAILQ_HEAD_INITIALIZER(rest);
	struct entry *entry;

	group->oldest = UINT64_MAX;
	while ((entry = STAILQ_FIRST(&group->entries))) {
		STAILQ_REMOVE_HEAD(&group->entries, link);
		entry->overdue = entry->time < deadline;
		if (entry->overdue) {
			STAILQ_INSERT_TAIL(&parking->ready, entry, link);
		} else {
			STAILQ_INSERT_TAIL(&rest, entry, link);
			group->oldest = MIN_OF(group->oldest, entry->time);
		}
	}
	STAILQ_CONCAT(&group->entries, &rest);
}

void parking_review(struct parking *parking, u64 deadline)
{
	for (struct group **at = &SLIST_FIRST(&parking->groups), *group; (group = *at);) {
		const struct unwind_table *table;

		if (!binary_table(parking->store, group->binary, &table))
			STAILQ_CONCAT(&parking->ready, &group->entries);
		else if (group->oldest < deadline)
			group_expire(parking, group, deadline);
		if (STAILQ_EMPTY(&group->entries)) {
			*at = SLIST_NEXT(group, link);
			free(group);
		} else {
			at = &SLIST_NEXT(group, link);
		}
	}
}

bool parking_has_ready(const struct parking *parking)
{
	return !STAILQ_EMPTY(&parking->ready);
}

int parking_peek(struct parking *parking, struct parked *parked)
{
	struct entry *entry = STAILQ_FIRST(&parking->ready);
	u8 *bytes;

	if (!entry)
		return -ENOENT;
	if (vec_reserve(&parking->whole, (entry->piece_count + 1) * (PIECE_SIZE / sizeof(u64))))
		return -ENOMEM;
	bytes = mempcpy(parking->whole.items, entry_head(entry), entry->head_size);
	for (u32 i = 0; i < entry->piece_count; i++)
		bytes = mempcpy(bytes, entry->pieces[i]->bytes, PIECE_SIZE);
	*parked = (struct parked){ (void *)parking->whole.items, entry->process, entry->interpreter,
				   entry->overdue };
	return 0;
}

static struct entry *parking_pop(struct parking *parking)
{
	struct entry *entry = STAILQ_FIRST(&parking->ready);

	STAILQ_REMOVE_HEAD(&parking->ready, link);
	return entry;
}

void parking_release(struct parking *parking)
{
	entry_free(parking, parking_pop(parking));
	/* A burst may have made these large, and the next may be hours away. */
	if (!parking->size) {
		map_free(&parking->pieces);
		vec_free(&parking->whole);
	}
}

int parking_wait_again(struct parking *parking, u64 binary)
{
	struct entry *entry = parking_pop(parking);
	int ret = parking_enqueue(parking, entry, binary);

	if (ret)
		entry_free(parking, entry);
	return ret;
}

u64 parking_oldest(const struct parking *parking)
{
	const struct group *group;
	const struct entry *entry;
	u64 oldest = UINT64_MAX;

	SLIST_FOREACH(group, &parking->groups, link)
	oldest = MIN_OF(oldest, group->oldest);
	STAILQ_FOREACH(entry, &parking->ready, link)
	oldest = MIN_OF(oldest, entry->time);
	return oldest;
}

void parking_free(struct parking *parking)
{
	struct group *group;

	if (!parking)
		return;
	while ((group = SLIST_FIRST(&parking->groups))) {
		STAILQ_CONCAT(&parking->ready, &group->entries);
		SLIST_REMOVE_HEAD(&parking->groups, link);
		free(group);
	}
	while (parking_has_ready(parking))
		parking_release(parking);
	map_free(&parking->pieces);
	vec_free(&parking->whole);
	free(parking);
}
