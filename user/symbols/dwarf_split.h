/*
 * With -gsplit-dwarf, the binary keeps a skeleton of each unit with its lines and addresses. The
 * entries are in a .dwo file, or in a .dwp package of many such files. libdw would open a .dwo file
 * by its path itself, and before 0.191 it cannot read packages, so the halves are joined here.
 */
#pragma once

#include "binaries/file_query.h"
#include "symbols/dwarf_entry.h"
#include "symbols/dwarf_view.h"

/* What the units of one binary share. Starts as all zeroes, but for the first three fields. */
struct split_source {
	const struct dwarf_file *main;
	const struct file_finder *finder;
	struct work_limit *work;
	struct dwarf_file package;
	bool package_was_sought;
	size_t memory; /* of the package and of all units */
	size_t loaded; /* bytes of .dwo files read so far, right or wrong */
};

struct split_unit {
	const struct dwarf_file *main;
	struct dwarf_file file; /* empty if the unit is in the package */
	struct dwarf_view view;
	Dwarf_Die top;
	u16 version;
	u8 address_size, offset_size;
	u64 base;		 /* the address that range lists start from */
	struct cursor addresses; /* this unit's part of .debug_addr */
	struct cursor lists;	 /* and of the range lists */
};

/*
 * Finds the other half of a unit, and checks it by its id. Leaves NULL if the unit is no skeleton
 * or its file is missing. Gives 0, -ENOMEM or FILE_TOO_LARGE.
 */
int split_unit_open(struct split_source *source, Dwarf_Die *skeleton, struct split_unit **unit);
void split_unit_free(struct split_unit *unit);

/* Calls `add` for each address range of one of the unit's entries, until that fails. */
int split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry,
		      int (*add)(void *context, u64 start, u64 end), void *context);
