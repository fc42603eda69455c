/*
 * From addresses to the frames of one profile. A place in a binary is one frame, wherever each
 * process has it mapped; it keeps the address at which it was first seen.
 */
#pragma once

#include "base/intern.h"
#include "process/tracker.h"
#include "profile/merge.h"

/* Starts as all zeroes but for the first two. Failures show in frame_table_status(). */
struct frame_table {
	struct profile *profile;
	struct binary_store *store;
	struct intern regions, places;
	VEC(u32) mappings; /* by region */
	VEC(u32) frames;   /* by place */
	bool failed;
};

/* Leaves the profile alone. */
void frame_table_free(struct frame_table *table);
int frame_table_status(const struct frame_table *table, struct ktally_error *err);

u32 frame_table_mapping(struct frame_table *table, const struct mapping *mapping);
/* With no mapping, the one frame that stands for all unknown addresses. */
u32 frame_table_frame(struct frame_table *table, const struct mapping *mapping, u64 address);
u32 frame_table_lost(struct frame_table *table);
/* A mapping with no addresses, for a process whose program is not known. `kernel` may be NULL. */
u32 frame_table_stand_in(struct frame_table *table, const char *name, const struct mapping *kernel);

/* As profile_copy(), but mapping `main` becomes the first, even if no frame is in it. */
int profile_copy_with_main(const struct profile *source, u32 main,
			   const struct merge_options *options, struct profile **copy,
			   struct ktally_error *err);
