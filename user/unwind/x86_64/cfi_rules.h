/* Turns the rows of DWARF's call frame table into x86-64's rules. See struct unwind_cpu. */
#pragma once

#include "unwind/builder.h"
#include "unwind/cfi_state.h"

void x86_add_cfi_row(struct cfi_state *state, u32 start, u32 end, struct table_builder *builder);
bool x86_is_sigreturn(const struct cfi_state *state);
