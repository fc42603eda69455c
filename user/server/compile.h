/* Compiling a binary's unwind table from every source of rules that it has. */
#pragma once

#include <gelf.h>

#include "runtimes/runtime.h"
#include "unwind/rows.h"

struct unwind_source {
	int fd; /* of an ELF file */
	/* May be NULL. Asked only if most code lacks CFI; gives a reader to end, or NULL. */
	Elf *(*read_debug_file)(void *context);
	void *context;
	const struct runtime_kind *runtime; /* whose binary it is, or NULL */
};

/* Gives -ENOEXEC for a file without code, -E2BIG past the limits, or -ENOMEM; and then no rows. */
int unwind_table_compile(const struct unwind_source *source, struct unwind_table *table);
