/*
 * The sampled heap blocks that are in use, and their sums. A *site* is a number that the caller
 * gives to the place where a block was allocated. All amounts are estimates for the whole heap.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "profile/event.h"

/* A block stands for a fraction more than a whole number of objects. */
#define OBJECT_PARTS 256

struct amount {
	u64 object_parts, bytes;
};

struct site_sums {
	struct amount allocated, live;
	struct amount abandoned; /* what was live when its process exited */
	struct amount at_peak;
	u64 changed; /* the ledger's count of changes when `live` last changed */
};

/* Starts as all zeroes. */
struct ledger {
	VEC(struct site_sums) sites;
	struct map processes;
	size_t block_count;
	u64 bytes, peak_bytes;
	u64 changes, peak_change;
};

void ledger_free(struct ledger *ledger);

/* `site` is at most the number of sites so far. Unless it is to `follow`, the block is never live.
 */
int ledger_allocate(struct ledger *ledger, const struct event *event, u32 site, bool follow);
/* Frees `size` bytes of a block, or all with 0. A block that is not known is ignored. */
void ledger_release(struct ledger *ledger, u32 pid, u64 block, u64 size);
/* After an exit a process's blocks are abandoned, and after an exec they are freed. */
void ledger_end_process(struct ledger *ledger, u32 pid, bool exited);
u64 ledger_process_bytes(const struct ledger *ledger, u32 pid);

/* What was live at the site when the sum of all was highest. */
struct amount ledger_at_peak(const struct ledger *ledger, u32 site);

/*
 * Begins a new span of time, in which only what is live is remembered. The sites that have live
 * blocks keep their order, and are numbered anew. Gives 0 or -ENOMEM.
 */
int ledger_turn_page(struct ledger *ledger);
