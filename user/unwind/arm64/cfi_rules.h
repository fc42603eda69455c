/* From a row of DWARF's call frame table to a rule. */
#pragma once

#include "unwind/builder.h"
#include "unwind/cfi_state.h"

void a64_add_cfi_row(struct cfi_state *state, u32 start, u32 end, struct table_builder *builder);

/* At the start of the loader's resolver for lazy binding. */
#define RESOLVER_RULE                                                                              \
	((struct unwind_rule){ .kind = RULE_OFFSET, .cfa_register = DWARF_SP, .cfa_offset = 16 })
