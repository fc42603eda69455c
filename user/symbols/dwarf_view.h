/* Shows libdw some sections that are already in memory, as if they were a file. */
#pragma once

#include "symbols/dwarf_file.h"

struct dwarf_view {
	void *image;
	Elf *elf;
	Dwarf *dwarf;
};

/*
 * Of SECTION_COUNT sections, borrows those of entries and strings. Gives 0, -ENOMEM or
 * FILE_DAMAGED. Close the view after a failure too.
 */
int dwarf_view_open(struct dwarf_view *view, const struct cursor *sections, bool is_big_endian);
void dwarf_view_close(struct dwarf_view *view);
