/* One row of DWARF's call frame table, cut down to what a walk follows, and its rule. */
#pragma once

#include "unwind/builder.h"
#include "unwind/cursor.h"

enum cfi_place_kind {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_AT_CFA,	   /* in memory, at the CFA plus an offset */
	PLACE_AT_REGISTER, /* in memory, at a register plus an offset */
	PLACE_IN_REGISTER,
	PLACE_IS_CFA,
	PLACE_UNSUPPORTED,
};

/* Where the caller's value of a register is. */
struct cfi_place {
	u8 kind, base;
	bool was_on_stack; /* its slot has been at or above the stack pointer */
	s64 offset;
};

enum cfi_column {
	COLUMN_BX,
	COLUMN_BP,
	COLUMN_SP,
	COLUMN_RA,
	COLUMN_OTHER,
	COLUMN_COUNT
};

enum cfi_cfa_kind {
	CFA_UNSUPPORTED,
	CFA_OFFSET,
	CFA_DEREF,
	CFA_INDEXED,
	CFA_PLT
};

struct cfi_state {
	u8 cfa_kind, index_register;
	u8 plt_threshold; /* from this byte of each 16, a PLT entry has pushed a word */
	u64 cfa_register;
	s64 cfa_offset, cfa_addend;
	struct cfi_place places[COLUMN_COUNT];
};

/* These know the expressions that compilers, linkers and OpenSSL write. */
void cfi_state_set_cfa(struct cfi_state *state, struct cursor expression);
struct cfi_place cfi_place_from_expression(struct cursor expression);

/* Adds the state's rule for the file offsets [start, end). Call it for each row in turn. */
void cfi_state_emit(struct cfi_state *state, u32 start, u32 end, struct table_builder *builder);
