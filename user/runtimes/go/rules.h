/* Rules for Go code, from the frame sizes that its runtime keeps for tracebacks. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/* Says whether the image is a Go program. */
bool go_add_functions(const struct image *image, struct table_builder *builder);
