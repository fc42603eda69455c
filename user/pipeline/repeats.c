#include "pipeline/repeats.h"

#include "profile/sample_detail.h"

#define FIRST_SIZE 1024
#define LAST_SIZE ((size_t)1 << 18)

/* All that a repeat touches, since fetching it from memory is most of a repeat's cost. */
struct repeat_slot {
	u64 hash;
	u64 weight; /* this and the count are what the profile has yet to get */
	u32 count;
	u32 target; /* its index plus 1; 0 in a free slot */
};

static u64 mix(u64 hash, u64 word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

	return (u64)product ^ (u64)(product >> 64);
}

/* The profile's address seeds the hash, so that a file cannot be shaped to collide. */
u64 repeat_hash(const struct repeat_target *target, const struct sample_event *sample,
		u64 process_version, u64 kernel_version)
{
	bool adjusted = sample->detail && sample->detail->returns_adjusted;
	u64 hash = mix((uintptr_t)target->profile, 0);

	hash = mix(mix(hash, process_version), kernel_version);
	hash = mix(hash, (u64)target->labels << 32 | sample->sampler << 8 | sample->mode << 2 |
				 adjusted << 1 | sample->truncated);
	hash = mix(hash, (u64)sample->kernel_depth << 32 | sample->user_depth);
	hash = mix(hash, sample->ip);
	for (u32 i = 0; i < sample->kernel_depth; i++)
		hash = mix(hash, sample->kernel[i]);
	for (u32 i = 0; i < sample->user_depth; i++)
		hash = mix(hash, sample->user[i]);
	return hash;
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
	if (repeats->size)
		__builtin_prefetch(&repeats->slots[hash & (repeats->size - 1)], 1);
}

bool repeats_count(struct repeats *repeats, u64 hash, const struct sample_event *sample)
{
	struct repeat_slot *slot =
		repeats->size ? find_slot(repeats->slots, repeats->size, hash) : NULL;

	if (!slot || !slot->target || sample->count > UINT32_MAX - slot->count ||
	    sample->weight > UINT64_MAX - slot->weight)
		return false;
	slot->count += (u32)sample->count;
	slot->weight += sample->weight;
	return true;
}

static bool repeats_grow(struct repeats *repeats)
{
	size_t size = MAX_OF(FIRST_SIZE, 2 * repeats->size);
	struct repeat_slot *slots = calloc(size, sizeof(*slots));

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

	if (repeats->targets.count >= LAST_SIZE / 2)
		repeats_flush(repeats, columns);
	if (repeats->targets.count >= repeats->size / 2 && !repeats_grow(repeats))
		return;
	slot = find_slot(repeats->slots, repeats->size, hash);
	if (!slot->target && !vec_push(&repeats->targets, *target))
		*slot = (struct repeat_slot){ .hash = hash, .target = (u32)repeats->targets.count };
}

void repeats_flush(struct repeats *repeats, struct columns *columns)
{
	for (size_t i = 0; i < repeats->size; i++) {
		const struct repeat_slot *slot = &repeats->slots[i];
		const struct repeat_target *target;

		if (!slot->count && !slot->weight)
			continue;
		target = &repeats->targets.items[slot->target - 1];
		columns_add_sample(columns,
				   &(struct sample_event){ .sampler = target->sampler,
							   .count = slot->count,
							   .weight = slot->weight },
				   target->profile, target->stack, target->labels);
	}
	repeats_free(repeats);
}

void repeats_free(struct repeats *repeats)
{
	free(repeats->slots);
	vec_free(&repeats->targets);
	repeats->slots = NULL;
	repeats->size = 0;
}
