#include "pipeline/repeats.h"

#include "profile/sample_detail.h"

#define FIRST_SIZE 1024
#define LAST_SIZE 65536

static u64 mix(u64 hash, u64 word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;

	return (u64)product ^ (u64)(product >> 64);
}

/* The profile's address seeds the hash, so that a file cannot be shaped to collide. */
u64 repeat_hash(const struct repeat *target, const struct sample_event *sample, u64 process_version,
		u64 kernel_version)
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

u32 repeats_count(struct repeats *repeats, u64 hash, const struct sample_event *sample)
{
	struct repeat *slot = repeats->slots ? &repeats->slots[hash & (repeats->size - 1)] : NULL;

	if (!slot || slot->hash != hash || !slot->stack ||
	    sample->count > UINT64_MAX - slot->count || sample->weight > UINT64_MAX - slot->weight)
		return 0;
	slot->count += sample->count;
	slot->weight += sample->weight;
	return slot->stack;
}

static void settle(const struct repeat *slot, struct columns *columns)
{
	if (slot->count || slot->weight)
		columns_add_sample(columns,
				   &(struct sample_event){ .sampler = slot->sampler,
							   .count = slot->count,
							   .weight = slot->weight },
				   slot->profile, slot->stack, slot->labels);
}

void repeats_remember(struct repeats *repeats, const struct repeat *repeat, struct columns *columns)
{
	struct repeat *slot;

	if (++repeats->misses > repeats->size / 2 && repeats->size < LAST_SIZE) {
		size_t size = MAX_OF(FIRST_SIZE, 4 * repeats->size);

		repeats_flush(repeats, columns);
		repeats->slots = calloc(size, sizeof(*repeats->slots));
		repeats->size = repeats->slots ? size : 0;
	}
	if (!repeats->slots)
		return;
	slot = &repeats->slots[repeat->hash & (repeats->size - 1)];
	settle(slot, columns);
	*slot = *repeat;
}

void repeats_flush(struct repeats *repeats, struct columns *columns)
{
	for (size_t i = 0; i < repeats->size; i++)
		settle(&repeats->slots[i], columns);
	repeats_free(repeats);
}

void repeats_free(struct repeats *repeats)
{
	free(repeats->slots);
	*repeats = (struct repeats){ 0 };
}
