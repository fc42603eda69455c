#include "preload/blocks.h"

#include <errno.h>
#include <pthread.h>

#include "preload/next.h"

#define SHARD_BITS 6
#define FIRST_CAPACITY 256

struct entry {
	const void *address;
	uint64_t block;
};

/* A hash table with linear probing. Its lock also guards its part of the filter. */
struct shard {
	pthread_mutex_t lock;
	struct entry *entries;
	size_t count, capacity;
};

struct blocks {
	uint8_t filter[1 << FILTER_BITS];
	struct shard shards[1 << SHARD_BITS];
};

uint8_t *block_filter;

static size_t home_of(const struct shard *shard, const void *address)
{
	return (block_hash(address) << SHARD_BITS >> 32) * shard->capacity >> 32;
}

/* The entry that has this address, or else the empty one where it would go. */
static struct entry *shard_find(const struct shard *shard, const void *address)
{
	size_t at = home_of(shard, address);

	while (shard->entries[at].address && shard->entries[at].address != address)
		at = (at + 1) & (shard->capacity - 1);
	return &shard->entries[at];
}

static bool shard_make_room(struct shard *shard)
{
	struct entry *old = shard->entries, *entries;
	size_t old_capacity = shard->capacity, capacity = 2 * old_capacity ?: FIRST_CAPACITY;

	if (2 * shard->count < old_capacity)
		return true;
	entries = own_memory(capacity * sizeof(*entries));
	if (!entries)
		return false;
	shard->entries = entries;
	shard->capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].address)
			*shard_find(shard, old[i].address) = old[i];
	if (old)
		next.munmap(old, old_capacity * sizeof(*old));
	return true;
}

/* Moves later entries into the hole, where a search for them would otherwise stop. */
static void shard_remove(struct shard *shard, size_t hole)
{
	size_t mask = shard->capacity - 1;

	for (size_t at = (hole + 1) & mask; shard->entries[at].address; at = (at + 1) & mask) {
		size_t home = home_of(shard, shard->entries[at].address);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			shard->entries[hole] = shard->entries[at];
			hole = at;
		}
	}
	shard->entries[hole] = (struct entry){ 0 };
	shard->count--;
}

/* A count that has reached its limit stays there. */
static void filter_count(struct blocks *blocks, const void *address, int change)
{
	uint8_t *count = &blocks->filter[block_hash(address) >> (64 - FILTER_BITS)];

	if (*count < UINT8_MAX)
		__atomic_store_n(count, *count + change, __ATOMIC_RELAXED);
}

static struct shard *shard_lock(struct blocks *blocks, const void *address)
{
	struct shard *shard = &blocks->shards[block_hash(address) >> (64 - SHARD_BITS)];

	thread.busy = true;
	pthread_mutex_lock(&shard->lock);
	return shard;
}

static void shard_unlock(struct shard *shard)
{
	pthread_mutex_unlock(&shard->lock);
	thread.busy = false;
}

/* Gives the number of the block that is not followed any more, or 0. */
static uint64_t shard_add(struct blocks *blocks, struct shard *shard, struct entry added)
{
	struct entry *entry;

	if (!shard_make_room(shard))
		return added.block;
	entry = shard_find(shard, added.address);
	/* The address is in use again, so the allocator took it back by a call of its own. */
	if (entry->address) {
		probe(HEAP_FREED, entry->block, 0, 0);
	} else {
		shard->count++;
		filter_count(blocks, added.address, 1);
	}
	*entry = added;
	return 0;
}

void blocks_add(const void *address, uint64_t block)
{
	int saved_errno = errno;
	struct blocks *blocks = own_memory_once((void **)&block_filter, sizeof(*blocks));

	if (blocks) {
		struct shard *shard = shard_lock(blocks, address);

		block = shard_add(blocks, shard, (struct entry){ address, block });
		shard_unlock(shard);
	}
	if (block)
		probe(HEAP_UNFOLLOWED, block, 0, 0);
	errno = saved_errno;
}

uint64_t blocks_take(const void *address)
{
	struct blocks *blocks = (void *)__atomic_load_n(&block_filter, __ATOMIC_ACQUIRE);
	struct shard *shard;
	struct entry *entry;
	uint64_t block;

	if (!address || thread.busy || !blocks_may_have(address))
		return 0;
	shard = shard_lock(blocks, address);
	entry = shard->count ? shard_find(shard, address) : NULL;
	block = entry ? entry->block : 0;
	if (block) {
		shard_remove(shard, (size_t)(entry - shard->entries));
		filter_count(blocks, address, -1);
	}
	shard_unlock(shard);
	return block;
}
