/*
 * .debug_aranges, which lists the addresses of units. It is far quicker to read than the units'
 * own entries. But Clang and Go do not write it, so a binary may have it for only some units.
 */
#pragma once

#include "base/map.h"
#include "symbols/dwarf_file.h"

/* Starts as all zeroes. */
struct aranges {
	const struct dwarf_file *file;
	struct map lists; /* from a unit's offset to its list's, plus 1; 0 if that is in doubt */
};

/* Gives 0 or -ENOMEM. The file must outlive `aranges`. */
int aranges_read(struct aranges *aranges, const struct dwarf_file *file);
void aranges_free(struct aranges *aranges);

/*
 * Finds the list of the unit at `offset` in .debug_info. False if it has none or several, or if
 * that is damaged or shows code that the linker has discarded. The unit's entry must then be asked.
 */
bool aranges_find(const struct aranges *aranges, u64 offset, struct cursor *list);

/* Takes the next range off a list. False at its end. */
bool aranges_next(const struct aranges *aranges, struct cursor *list, u64 *start, u64 *end);
