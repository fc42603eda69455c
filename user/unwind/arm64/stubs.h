/* Well-known code whose rules cannot be found by following its frame. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/*
 * Adds the rules for such code in a gap: a program's entry, signal trampolines, thread starts, the
 * end of Boost.Context's fibers, and the veneers that linkers add for flaws of the Cortex-A53.
 */
void a64_add_stubs(const struct image *image, const u8 *code, struct span gap,
		   struct table_builder *builder);

/* Whether this is glibc's code that the function of a makecontext context returns to. */
bool a64_is_context_start(const struct image *image, u32 start, u32 end);

/* Corrects glibc's CFI at the starts of the loader, its resolver, a thread and a context. */
void a64_correct_cfi(const struct image *image, struct table_builder *builder);

/* Whether a function's first instructions visibly make a frame. */
bool a64_makes_frame(const struct image *image, u32 start, u32 end);
