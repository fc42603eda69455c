/*
 * Turns addresses into the frames of one profile. One place in a binary is one frame, even if
 * processes map it at different addresses. The frame keeps the address at which it was first seen.
 */
#pragma once

#include "analysis/merge.h"
#include "base/intern.h"
#include "base/map.h"
#include "process/tracker.h"

/*
 * Set the first two members, and leave the rest as zeroes. Failures show in frame_table_status().
 */
struct frame_table {
	struct profile *profile;
	struct binary_store *store;
	struct intern regions;
	VEC(u32) mappings;   /* by region */
	struct map binaries; /* for each, a map from positions to frames */
	bool has_dated_frames;
	bool failed;
};

/*
 * What identifies a place in a binary: its file offset, or its address for generated code and the
 * kernel.
 */
static inline u64 position_of(const struct mapping *mapping, u64 address)
{
	return mapping->anonymous || address >> 63 ? address
						   : address - mapping->start + mapping->offset;
}

/* Does not free the profile. */
void frame_table_free(struct frame_table *table);
int frame_table_status(const struct frame_table *table, struct ktally_error *err);

u32 frame_table_mapping(struct frame_table *table, const struct mapping *mapping);
/* If `mapping` is NULL, returns the one frame that stands for all unknown addresses. */
u32 frame_table_frame(struct frame_table *table, const struct mapping *mapping, u64 address);
/*
 * The same for generated code in a process that has `dated_code` (see process_dated_code()),
 * sampled at these times.
 */
u32 frame_table_dated_frame(struct frame_table *table, const struct mapping *mapping, u64 address,
			    u64 dated_code, struct time_span when);
u32 frame_table_lost(struct frame_table *table);
/* A mapping with no addresses, for a process whose program is not known. `kernel` may be NULL. */
u32 frame_table_stand_in(struct frame_table *table, const char *name, const struct mapping *kernel);

/* As profile_copy(), but mapping `main` becomes the first, even if no frame is in it. */
int profile_copy_with_main(const struct profile *source, u32 main,
			   const struct merge_options *options, struct profile **copy,
			   struct ktally_error *err);
