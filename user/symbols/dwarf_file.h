/* An ELF file's DWARF, opened so that libdw reads only what is needed and opens nothing itself. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "profile/event.h"

struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf;
	size_t memory;
	VEC(void *) buffers; /* sections that we inflated or copied */
	/* The file that holds the common part, if dwz has been at work. */
	const char *shared_path;
	struct build_id shared_id;
};

/* Gives 0, -ENOENT if there is no DWARF, or another code. The descriptor is needed only now. */
int dwarf_file_open(struct dwarf_file *file, int fd);
/* Also after a failure. */
void dwarf_file_close(struct dwarf_file *file);
