/* Works out how far a symbol reaches where its table does not say, as is common in assembly. */
#pragma once

#include <gelf.h>

#include "symbols/code_reader.h"
#include "symbols/symtab.h"

/*
 * Gives sizes to the symbols of a sorted table that have none. `elf` and `fd` are the binary, which
 * has the code. Symbols on PLT stubs lose their size instead, so that stubs.h names those.
 * `cpu` is NULL if the code cannot be decoded.
 */
int symbol_sizes_complete(Elf *elf, int fd, const struct code_reader *cpu, struct symtab *table);

/* The functions of the vDSO only jump to their bodies. This gives the bodies the same names. */
int symbol_sizes_follow_jumps(Elf *elf, int fd, const struct code_reader *cpu,
			      struct symtab *table);
