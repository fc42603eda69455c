/*
 * Names for the catalog's frames: from symbol packets, else the frame's own, else from the binary.
 * They are found once, in a profile without samples, however many dumps then use them.
 */
#pragma once

#include "formats/perfetto/annotations.h"
#include "formats/perfetto/catalog.h"

struct named_frame {
	u32 frame; /* of names->profile */
	enum frame_role role;
};

struct names {
	struct reading *reading;
	struct profile *profile;
	struct intern addresses;	/* that symbol packets speak of */
	struct map lines;		/* by their number */
	VEC(struct named_frame) frames; /* by the catalog's id - 1 */
};

void names_free(struct names *names);
void names_add_symbols(struct names *names, const Pfread__Symbols *symbols);
/* Fills `frames`, once the trace has been read. */
void names_find(struct names *names, const struct catalog *catalog);
