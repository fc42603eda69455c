/* Names for the stubs of the procedure linkage table (PLT), such as "strlen@plt". */
#pragma once

#include <gelf.h>

#include "symbols/code_reader.h"
#include "symbols/symtab.h"

bool stubs_are_in_section(Elf *elf, const GElf_Shdr *header);

/*
 * Fills an empty table. A stub whose target is chosen at start-up (an IRELATIVE relocation) has no
 * name in its relocation, so that is looked up in the file's `count` tables of `symbols`. Does
 * nothing if `cpu` is NULL.
 */
int stubs_read(Elf *elf, const struct code_reader *cpu, const struct symtab *symbols, size_t count,
	       struct symtab *table);
