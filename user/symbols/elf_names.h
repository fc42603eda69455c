/* Naming addresses in one ELF binary from all that it offers, and remembering the answers. */
#pragma once

#include "symbols/native.h"

struct elf_names;

/* Reads nothing yet. It borrows the binary's descriptors, so it must go before they do. */
struct elf_names *elf_names_new(struct native *native);
void elf_names_free(struct elf_names *names);

int elf_names_find(struct elf_names *names, const struct profile_mapping *mapping, u64 address,
		   struct source_lines *lines);
/* Ends a run of calls to find. False if the file changed meanwhile, or could not be had. */
bool elf_names_end(struct elf_names *names);

/* These accept NULL. */
size_t elf_names_memory(const struct elf_names *names);
void elf_names_close_dwarf(struct elf_names *names);
