/* Rules for Go's functions on x86-64, also for those that switch stacks. See struct unwind_cpu. */
#pragma once

#include "unwind/builder.h"
#include "unwind/go_code.h"
#include "unwind/image.h"

void x86_add_go_function(const struct image *image, const struct go_code *function,
			 struct go_notes *notes, struct table_builder *builder);
