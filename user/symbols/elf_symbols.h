/* The functions that an ELF file names. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/*
 * Fills an empty table from SHT_SYMTAB or SHT_DYNSYM; the latter is also found without section
 * headers. The names stay in the file. Gives 0, even if there is no such table, or a negative code.
 */
int elf_symbols_read(Elf *elf, int fd, u32 type, struct symtab *table);

/* Adds "name@plt" for each stub that calls through the global offset table. */
int elf_symbols_add_stubs(Elf *elf, struct symtab *table);

/*
 * Assembly often leaves a function without a size, and the vDSO's functions only jump to their
 * bodies. Where call frame information starts at just such a place, it tells the extent.
 */
int elf_symbols_complete(Elf *elf, int fd, bool follow_jumps, struct symtab *table);
