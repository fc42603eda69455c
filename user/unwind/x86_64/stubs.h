/*
 * Rules for well-known code whose frames cannot be told by following its instructions: where
 * programs, threads and signal handlers begin, and one kind of PLT.
 */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/* Adds the rules of the stubs within `code`, which is at the file offsets [start, end). */
void stubs_add(const struct image *image, const u8 *code, u32 start, u32 end,
	       struct table_builder *builder);

/* Whether [start, end) is glibc's __start_context, to which a makecontext function returns. */
bool stubs_is_context_start(const struct image *image, u32 start, u32 end);

/* Whether a function's first instructions push, or make room on the stack. */
bool stubs_makes_frame(const struct image *image, u32 start, u32 end);

/* Revises the finished layers at the last instruction of gcc's return thunk, whose CFI is wrong. */
void stubs_correct_cfi(const struct image *image, struct table_builder *builder);
