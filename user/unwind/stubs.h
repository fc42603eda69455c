/* Code whose frames no instruction shows: where programs, threads and signal handlers begin. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/* Adds the rules of the stubs within `code`, which is at the file offsets [start, end). */
void stubs_add(const struct image *image, const u8 *code, u32 start, u32 end,
	       struct table_builder *builder);

/* Whether [start, end) is glibc's __start_context, to which a makecontext function returns. */
bool stubs_is_context_start(const struct image *image, u32 start, u32 end);
