/* The functions that an ELF file names. */
#pragma once

#include "binaries/elf_file.h"
#include "symbols/symtab.h"

/*
 * Fills an empty table from SHT_SYMTAB or SHT_DYNSYM; the latter is also found without section
 * headers. The names stay in the file. Gives 0, even if there is no such table, or a negative code.
 */
int elf_symbols_read(Elf *elf, int fd, u32 type, struct symtab *table);
