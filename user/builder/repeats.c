#include "builder/repeats.h"

#include <string.h>

#include "base/pages.h"

#define FIRST_SIZE 1024
#define LAST_SIZE ((size_t)1 << 20)

/* Counting a repeat touches only this slot, because fetching memory is most of its cost. */
struct repeat_slot {
	u64 hash;
	u64 weight; /* this and the count have not been added to the profile yet */
	u32 count;
	u32 target; /* its index plus 1; 0 in a free slot */
};

static u64 mix(u64 hash, u64 word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

	return (u64)product ^ (u64)(product >> 64);
}

/* The profile's address seeds the hash, so that a file cannot be shaped to collide. */
u64 repeat_hash(const struct repeat_target *target, const struct places *places)
{
	u64 hash = mix((uintptr_t)target->profile, 0);

	hash = mix(hash, (u64)target->labels << 32 | target->sampler << 1 | places->truncated);
	for (size_t i = 0; i < places->list.count; i++) {
		const struct place *place = &places->list.items[i];
		const struct mapping *mapping = place->mapping;

		/* This is what makes a frame, so all processes of a program share their slots. */
		hash = mapping ? mix(hash + mix(mapping->binary, 0),
				     position_of(mapping, place->address))
			       : mix(hash, 0);
	}
	return mix(hash, places->list.count);
}

/* The slot of that hash, or the free one where it belongs. */
static struct repeat_slot *find_slot(struct repeat_slot *slots, size_t size, u64 hash)
{
	for (size_t at = hash;; at++) {
		struct repeat_slot *slot = &slots[at & (size - 1)];

		if (slot->hash == hash || !slot->target)
			return slot;
	}
}

void repeats_prefetch(const struct repeats *repeats, u64 hash)
{
	/* A search often goes on into the next line of the cache. */
	for (size_t i = 0; repeats->size && i <= 2; i += 2)
		__builtin_prefetch(&repeats->slots[(hash + i) & (repeats->size - 1)], 1);
}

bool repeats_count(struct repeats *repeats, u64 hash, u64 count, u64 weight)
{
	struct repeat_slot *slot =
		repeats->size ? find_slot(repeats->slots, repeats->size, hash) : NULL;

	if (!slot || !slot->target || count > UINT32_MAX - slot->count ||
	    weight > UINT64_MAX - slot->weight)
		return false;
	slot->count += (u32)count;
	slot->weight += weight;
	return true;
}

static bool repeats_grow(struct repeats *repeats)
{
	size_t size = MAX_OF(FIRST_SIZE, 2 * repeats->size);
	struct repeat_slot *slots = pages_zeroed(size, sizeof(*slots));

	if (!slots)
		return false;
	for (size_t i = 0; i < repeats->size; i++) {
		if (repeats->slots[i].target)
			*find_slot(slots, size, repeats->slots[i].hash) = repeats->slots[i];
	}
	free(repeats->slots);
	repeats->slots = slots;
	repeats->size = size;
	return true;
}

void repeats_remember(struct repeats *repeats, u64 hash, const struct repeat_target *target,
		      struct columns *columns)
{
	struct repeat_slot *slot;

	if (repeats->targets.count >= LAST_SIZE / 8 * 5)
		repeats_flush(repeats, columns);
	if (repeats->targets.count >= repeats->size / 8 * 5 && !repeats_grow(repeats))
		return;
	slot = find_slot(repeats->slots, repeats->size, hash);
	if (!slot->target && !vec_push(&repeats->targets, *target))
		*slot = (struct repeat_slot){ .hash = hash, .target = (u32)repeats->targets.count };
}

void repeats_flush(struct repeats *repeats, struct columns *columns)
{
	for (size_t i = 0; i < repeats->size; i++) {
		const struct repeat_slot *slot = &repeats->slots[i];

		if (slot->count | slot->weight)
			repeats->targets.items[slot->target - 1].slot = (u32)i + 1;
	}
	/* The targets are in the order in which the profiles keep their samples. */
	vec_for_each(target, &repeats->targets) {
		const struct repeat_slot *slot;

		if (!target->slot)
			continue;
		slot = &repeats->slots[target->slot - 1];
		columns_add_sample(columns,
				   &(struct sample_event){ .sampler = target->sampler,
							   .count = slot->count,
							   .weight = slot->weight },
				   target->profile, target->stack, target->labels);
	}
	if (repeats->size)
		memset(repeats->slots, 0, repeats->size * sizeof(*repeats->slots));
	repeats->targets.count = 0;
}

void repeats_free(struct repeats *repeats)
{
	free(repeats->slots);
	vec_free(&repeats->targets);
	repeats->slots = NULL;
	repeats->size = 0;
}
