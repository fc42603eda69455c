/* Turns the addresses of a sample into a profile's stack. */
#pragma once

#include "builder/frames.h"
#include "process/tracker.h"

#define RECENT_FRAME_BITS 12

/* A small cache of frames by address. Most frames are the same few callers. */
struct recent_frame {
	const struct frame_table *table;
	u64 serial, address;
	u32 frame;
};

/* An address with its mapping, which is NULL if it has none. Valid until a process changes. */
struct place {
	const struct mapping *mapping;
	u64 address;
};

/* A sample's addresses, leaf first, without the garbage among them. Starts as all zeroes. */
struct places {
	VEC(struct place) list;
	bool truncated, from_sampler;
};

/* Starts as all zeroes, but for its settings. */
struct resolver {
	bool live, data_address_frames;
	struct mapping whole_kernel;
	VEC(u32) stack; /* the frames of the current sample */
	struct recent_frame recent[1 << RECENT_FRAME_BITS];
};

/* What the addresses of one sample mean, and where its frames go. */
struct walk {
	struct resolver *resolver;
	struct frame_table *table;
	const struct process *process, *kernel;
	u64 dated_code; /* the process's, or 0 */
	struct time_span when;
};

/* Gives 0 or -ENOMEM. */
int resolve_places(const struct walk *walk, const struct sample_event *sample,
		   struct places *places);
/* Gives 0 if memory has run out. */
u32 resolve_stack(const struct walk *walk, const struct places *places);

/* Call it when a frame table is freed. */
void resolver_forget(struct resolver *resolver);
void resolver_free(struct resolver *resolver);
