/* Applying the records and notices that say that a process has mapped or moved code. */
#pragma once

#include "capture/live_state.h"

/* Applies a mapping that the process has just made or moved. */
int live_map(struct live *live, const struct mapper *mapper, const struct mmap_event *mmap,
	     struct ktally_error *err);

/* Applies a call of mremap. */
int live_remap(struct live *live, struct known_process *known, const struct mapper *mapper,
	       const struct remap_event *remap, struct ktally_error *err);
