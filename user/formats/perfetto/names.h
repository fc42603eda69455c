/*
 * Finds names for the catalog's frames: from symbol packets, or else from the frame itself, or else
 * from the binary. Each name is found once and kept in a profile without samples, however many
 * dumps use it.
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
	struct intern addresses;	/* the addresses that symbol packets name */
	struct map lines;		/* by their number */
	VEC(struct named_frame) frames; /* by the catalog's id - 1 */
};

void names_free(struct names *names);
void names_add_symbols(struct names *names, const Pfread__Symbols *symbols);
/* Fills `frames`, once the trace has been read. */
void names_find(struct names *names, const struct catalog *catalog);
