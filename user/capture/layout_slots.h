/*
 * BPF's table of the layouts of runtimes. Builds that have the same layout share a slot. Slots are
 * counted from 1.
 */
#pragma once

#include "capture/engine.h"
#include "runtimes/runtime.h"
#include "store/script_codes.h"

/* Starts as all zeroes, but for its first two fields. */
struct layout_slots {
	struct binary_store *store;
	struct engine *engine;
	VEC(struct layout_slot) list;
	u32 last_slot, last_serial;
	struct script_codes *codes[MAX_RUNTIME_KINDS + 1];
};

/* Finds the layout's slot or gives it one, and loads its walker. 0 if BPF cannot be told. */
u32 layout_slots_find(struct layout_slots *slots, const struct runtime_layout *layout);

/* A slot that nobody holds may be given to another layout. */
void layout_slots_hold(struct layout_slots *slots, u32 slot);
void layout_slots_release(struct layout_slots *slots, u32 slot);

/* The descriptions of the functions of the slot's runtime. NULL if there is no such slot. */
struct script_codes *layout_slots_codes(const struct layout_slots *slots, u32 slot);
/* Only for a slot that exists. */
const struct runtime_kind *layout_slots_runtime(const struct layout_slots *slots, u32 slot);

void layout_slots_free(struct layout_slots *slots);
