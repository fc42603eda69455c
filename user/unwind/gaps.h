/* Finds the gaps: the stretches of a binary's code that have no rule yet. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

#define MAX_CODE_SECTIONS 64

/* Where in the file the code is, in order. */
struct code_map {
	struct span spans[MAX_CODE_SECTIONS + MAX_SEGMENTS];
	u32 count;
};

void code_map_read(struct code_map *map, const struct image *image);

/* Finds the first gap from `gap->end` on, and puts it into `gap`. False if there is none. */
bool gaps_next(const struct code_map *map, const struct table_builder *builder, struct span *gap);

/* Whether most of the image's code has no rules yet. */
bool gaps_dominate(const struct image *image, const struct table_builder *builder);
