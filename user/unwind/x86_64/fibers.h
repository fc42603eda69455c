/*
 * Rules for the assembly of Boost.Context, which has no CFI. It is recognised by its instructions,
 * so it may be stripped, linked statically, or copied under other names as in PHP and brpc.
 */
#pragma once

#include "unwind/builder.h"

/* Adds the rules for what it finds in `code`, which is at the file offsets [start, end). */
void fibers_add(const u8 *code, u32 start, u32 end, struct table_builder *builder);
