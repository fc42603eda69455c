/* Finds the units and functions at an address. A unit is parsed when it is first asked about. */
#pragma once

#include "symbols/dwarf_shared.h"
#include "symbols/dwarf_split.h"
#include "symbols/line_table.h"

/* How many ranges may start between an address and the start of one that covers it. */
#define MAX_OVERLAP 64

struct range {
	u64 start, end;
	Dwarf_Off entry;
	u32 number; /* a unit's index, or an inlined call's depth */
};

struct ranges {
	VEC(struct range) list;
	bool has_discarded; /* the linker has dropped or folded some of the code */
};

struct unit {
	Dwarf_Die top;		  /* in the binary; only a skeleton if `split` is set */
	struct split_unit *split; /* may be NULL */
	struct ranges functions;
	struct line_table lines;
	struct line_files files;
	struct map copies; /* from the address of a declaration to its index in `functions` */
	bool has_copies;
};

struct dwarf_index {
	struct dwarf_file main;
	struct dwarf_shared shared;
	struct split_source splits;
	struct work_limit work;
	struct entry_tree tree;
	struct ranges unit_ranges;
	VEC(struct unit *) units;     /* NULL until parsed */
	struct line_table all_starts; /* the sequences of all units, once they are needed */
	bool has_all_starts;
	size_t memory;
};

/* Starts from all zeroes, and must not be moved. Close it after a failure too. */
int dwarf_index_open(struct dwarf_index *index, int fd, const struct file_finder *finder);
void dwarf_index_close(struct dwarf_index *index);
size_t dwarf_index_memory(const struct dwarf_index *index);

/* Starts the time that one question may take. */
void dwarf_index_start(struct dwarf_index *index);

/* Goes through the sorted ranges that cover an address, innermost first. Starts with NULL. */
const struct range *ranges_next(const struct ranges *ranges, u64 address,
				const struct range *previous);

/* The unit that one of `unit_ranges` belongs to. */
int dwarf_index_unit(struct dwarf_index *index, const struct range *range, struct unit **unit);
/* The entry that a range of a function or an inlined call belongs to. */
bool unit_entry(struct unit *unit, const struct range *range, Dwarf_Die *entry);

/* The top of the unit's entries, wherever they are. */
static inline Dwarf_Die *unit_root(struct unit *unit)
{
	return unit->split ? &unit->split->top : &unit->top;
}

/* Adds the ranges of a function's inlined calls, each with its depth, outer before inner. */
int dwarf_index_calls(struct dwarf_index *index, struct unit *unit, Dwarf_Die *function,
		      struct ranges *calls);

/* Sets a range where the unit has code for a function that is not inlined there, or NULL. */
int dwarf_index_copy(struct dwarf_index *index, struct unit *unit, Dwarf_Die *declaration,
		     const struct range **copy);

/* Tells whether the linker has folded several functions onto an address of this unit. */
int dwarf_index_is_folded(struct dwarf_index *index, struct unit *unit, u64 address, bool *folded);
