/* Naming addresses in one binary from all that it offers: its runtime, symbols and DWARF. */
#pragma once

#include "server/served.h"
#include "symbols/dwarf_lines.h"

struct elf_names;

/* Reads nothing yet. It borrows the binary's descriptors, so free it before they are closed. */
struct elf_names *elf_names_new(struct served *served);

/* Carries out REQUEST_NAMES. Gives 0 or -ENOMEM; faults in the file are noted in the answer. */
int elf_names_answer(struct elf_names *names, const u64 *addresses, size_t count,
		     struct reply *reply);

/*
 * Single questions, for a caller in this process. They fail and note faults in the same way, but
 * keep no answers.
 */
int elf_names_find(struct elf_names *names, u64 address, struct arena *arena,
		   struct source_lines *lines, struct answer *faults);
/* Both results are NULL if no symbol covers the address. */
int elf_names_find_symbol(struct elf_names *names, u64 address, char name[MAX_MANGLED_SIZE],
			  const struct symtab **table, const struct symbol **symbol,
			  struct answer *faults);
/* Lends the reader of its DWARF until the next question. Gives 0, -ENOENT or another code. */
int elf_names_dwarf(struct elf_names *names, struct dwarf_lines **dwarf);

/* These accept NULL. */
void elf_names_free(struct elf_names *names);
void elf_names_drop_dwarf(struct elf_names *names);
size_t elf_names_memory(const struct elf_names *names);
size_t elf_names_dwarf_memory(const struct elf_names *names);
