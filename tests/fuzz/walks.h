#pragma once

#include "unwind/rows.h"

/* Walks a stack from some of the rows of a table that is not empty, as each CPU would. */
void walk_from_rows(struct unwind_table *table, const u8 *stack, size_t size);
