/* One row of DWARF's call frame table, cut down to what a walk follows. */
#pragma once

#include "base/cursor.h"
#include "bpf/rows.h"

#define PLT_ENTRY_SIZE 16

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
	s32 offset;
};

/* The registers that are followed. A CPU says which of its own has which column. */
enum cfi_column {
	COLUMN_IGNORED,
	COLUMN_RA, /* the return address */
	COLUMN_SP,
	COLUMN_FP,
	COLUMN_BASE,
	COLUMN_RARE, /* the first of those for a rule's rare_slots */
	COLUMN_COUNT = COLUMN_RARE + 4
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
	u8 ra_register;	  /* which has the return address while its column is unchanged */
	bool ra_is_signed;
	u16 changed;	/* a bit for each column that has been set since the CPU last cleared it */
	u16 rare_notes; /* what the CPU has made of the rare columns so far */
	u64 cfa_register;
	s64 cfa_offset, cfa_addend;
	struct cfi_place places[COLUMN_COUNT];
};

/* These know the expressions that compilers, linkers and OpenSSL write. */
void cfi_state_set_cfa(struct cfi_state *state, struct cursor expression);
struct cfi_place cfi_place_from_expression(struct cursor expression);

static inline void cfi_state_set_place(struct cfi_state *state, enum cfi_column column,
				       struct cfi_place place)
{
	state->places[column] = place;
	state->changed |= (u16)(1U << column);
}

/* A place in memory. */
static inline struct cfi_place cfi_place_at(enum cfi_place_kind kind, u8 base, s64 offset)
{
	return (struct cfi_place){ .kind = offset == (s32)offset ? kind : PLACE_UNSUPPORTED,
				   .base = base,
				   .offset = (s32)offset };
}
