/*
 * An address space: mappings that do not overlap, in a treap whose nodes are shared between
 * spaces until one of them changes. A copy takes constant time and a change logarithmic time.
 */
#pragma once

#include "base/map.h"
#include "store/store.h"

struct mapping {
	u64 start, end, offset;
	u64 binary; /* held by the tracker */
	const char *path;
	u64 serial;			 /* changes whenever the mapping does; never reused */
	const struct build_id *build_id; /* as its event gave it */
	u32 prot, flags;
	bool anonymous; /* may hold generated code, whose names go by address and not by offset */
};

/* What the spaces of one tracker have in common. Starts as all zeroes but for the store. */
struct space_pool {
	struct binary_store *store;
	struct map origins; /* by binary */
	u64 serial;
};

/* All zeroes is an empty space. */
struct space {
	struct space_node *root;
	struct space_node *main; /* not in the tree, so it stays when it is mapped over */
	u64 version;
};

/* Call it only after all its spaces have been cleared. */
void space_pool_free(struct space_pool *pool);

/* Replaces what was in the range, which must be neither empty nor wrap. Gives 0 or -ENOMEM. */
int space_map(struct space_pool *pool, struct space *space, const struct mmap_event *mmap,
	      bool generated);
int space_unmap(struct space_pool *pool, struct space *space, u64 start, u64 end);
int space_set_main(struct space_pool *pool, struct space *space, const struct mmap_event *mmap);
void space_forget_main(struct space_pool *pool, struct space *space);

/* The copy must be cleared too. */
struct space space_copy(const struct space *space);
void space_clear(struct space_pool *pool, struct space *space);

const struct mapping *space_find(const struct space *space, u64 address);
/* The first mapping that starts at or after `address`. */
const struct mapping *space_next(const struct space *space, u64 address);
const struct mapping *space_main(const struct space *space);

/* The event that would make this mapping, and whether it was mapped as `generated`. */
struct mmap_event mapping_to_event(const struct mapping *mapping);
bool mapping_is_generated(const struct mapping *mapping);
