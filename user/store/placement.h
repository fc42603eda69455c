/* Turning a sampled address into the one that the linker gave the same byte. */
#pragma once

#include "profile/profile.h"
#include "server/protocol.h"

/* What address - the mapping's start + the mapping's offset stands for. */
enum placement_rule {
	PLACE_BY_FILE_OFFSET,
	PLACE_AS_LINKED,
	PLACE_FROM_FIRST_CODE, /* the distance from the first executable segment */
	PLACE_BY_SIZE,	       /* an offset in a file that we lack: we have only its debug file */
};

struct placement {
	enum placement_rule rule;
	const struct segment *segments;
	size_t segment_count;
};

/* False if the address is in no segment, or if it cannot be told in which. */
bool placement_to_linked(const struct placement *placement, const struct profile_mapping *mapping,
			 u64 *address);
