/* The file to which dwz has moved the DWARF that several binaries have in common. */
#pragma once

#include "binaries/file_query.h"
#include "symbols/dwarf_view.h"

/* Starts as all zeroes. */
struct dwarf_shared {
	struct dwarf_file file;
	struct dwarf_view strings; /* only for a file that has no entries */
};

/* If `file` refers to such a file, finds it, checks it and attaches it. Gives 0 or -ENOMEM. */
int dwarf_shared_open(struct dwarf_shared *shared, struct dwarf_file *file,
		      const struct file_finder *finder);
void dwarf_shared_close(struct dwarf_shared *shared);
