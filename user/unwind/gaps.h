/* Rules for the code that no table of the binary describes, from the code itself. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/* Whether most of the image's code has no rules yet. */
bool gaps_dominate(const struct image *image, const struct table_builder *builder);

void gaps_fill(const struct image *image, struct table_builder *builder);
