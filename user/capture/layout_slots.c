#include "capture/layout_slots.h"

#include <string.h>

#include "runtimes/kinds.h"

struct layout_slot {
	struct script_layout layout;
	u32 kind;
	u32 users;
};

/* Takes a new slot while there are any, and then one that no process uses. 0 if there is none. */
static u32 free_slot(struct layout_slots *slots)
{
	if (slots->list.count < LAYOUT_SLOTS - 1)
		return vec_push(&slots->list, (struct layout_slot){ 0 }) ? 0
									 : (u32)slots->list.count;
	for (u32 i = 1; i < LAYOUT_SLOTS; i++) {
		slots->last_slot = slots->last_slot % (LAYOUT_SLOTS - 1) + 1;
		if (!slots->list.items[slots->last_slot - 1].users)
			return slots->last_slot;
	}
	return 0;
}

u32 layout_slots_find(struct layout_slots *slots, const struct runtime_layout *layout)
{
	struct walkers *walkers = engine_walkers(slots->engine);
	struct layout_slot wanted = { .layout.urgent = runtime_kind(layout->kind)->fetch_code,
				      .layout.code_start = layout->code_start,
				      .kind = layout->kind };
	u32 slot;

	if (!slots->codes[layout->kind])
		slots->codes[layout->kind] = script_codes_get(
			slots->store, layout->kind, engine_sizes(slots->engine)->code_bytes);
	if (!walkers_load(walkers, layout->kind) || !slots->codes[layout->kind])
		return 0;
	memcpy(wanted.layout.words, layout->words, sizeof(layout->words));
	vec_for_each(known, &slots->list)
		if (known->kind == layout->kind && known->layout.code_start == layout->code_start &&
		    !memcmp(known->layout.words, layout->words, sizeof(layout->words)))
			return (u32)(known - slots->list.items) + 1;
	slot = free_slot(slots);
	wanted.layout.serial = ++slots->last_serial;
	if (!slot || walkers_set_layout(walkers, slot, &wanted.layout))
		return 0;
	slots->list.items[slot - 1] = wanted;
	return slot;
}

void layout_slots_hold(struct layout_slots *slots, u32 slot)
{
	slots->list.items[slot - 1].users++;
}

void layout_slots_release(struct layout_slots *slots, u32 slot)
{
	slots->list.items[slot - 1].users--;
}

const struct runtime_kind *layout_slots_runtime(const struct layout_slots *slots, u32 slot)
{
	return runtime_kind(slots->list.items[slot - 1].kind);
}

struct script_codes *layout_slots_codes(const struct layout_slots *slots, u32 slot)
{
	if (!slot || slot > slots->list.count)
		return NULL;
	return slots->codes[slots->list.items[slot - 1].kind];
}

void layout_slots_free(struct layout_slots *slots)
{
	for (size_t i = 0; i < ARRAY_SIZE(slots->codes); i++)
		script_codes_put(slots->codes[i]);
	vec_free(&slots->list);
}
