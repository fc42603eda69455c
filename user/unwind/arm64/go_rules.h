/* Rules for Go's functions: from their frame sizes, and from the code of those that switch stacks.
 */
#pragma once

#include "unwind/builder.h"
#include "unwind/go_code.h"
#include "unwind/image.h"

void a64_add_go_function(const struct image *image, const struct go_code *function,
			 struct go_notes *notes, struct table_builder *builder);
