/* Looks up single symbols of an untrusted ELF file by their names. */
#pragma once

#include <gelf.h>

#include "base/util.h"
#include "bpf/layout_types.h"

struct symbol_finder {
	Elf *elf;
	int fd;
	/* The file offsets of the dynamic tables, or 0 for those that it lacks. */
	u64 gnu_hash, hash, symbols, names;
	/* If set, this table is searched instead. */
	Elf_Data *symtab;
	u32 symtab_names; /* a section's index */
};

/* Finds what the file exports. A look-up takes a few small reads. Borrows `elf` and `fd`. */
struct symbol_finder symbol_finder_new(Elf *elf, int fd);

/* Turns to .symtab, which has no index and is read whole. False if there is none. */
bool symbol_finder_use_symtab(struct symbol_finder *finder);

/* Finds a symbol that the file defines. `symbol` may be NULL. */
bool symbol_finder_find(const struct symbol_finder *finder, const char *name, GElf_Sym *symbol);

/* Reads the bytes that are linked at `address`. */
bool symbol_finder_read(const struct symbol_finder *finder, u64 address, void *buffer, size_t size);

/*
 * Finds a variable as the file's own code does. A library reaches its exported variables through
 * pointers, because a program that uses one gets a copy that replaces the library's.
 */
bool symbol_finder_variable(const struct symbol_finder *finder, const char *name,
			    struct layout_variable *variable);

/*
 * Searches the read-only segments for a string that starts with `prefix`, fits into `room` bytes
 * and satisfies `accept`, which may be NULL. That gets the byte before the prefix and the text
 * after it. Leaves `text` empty if there is none. Gives 0 or -ENOMEM.
 */
int symbol_finder_search(const struct symbol_finder *finder, const char *prefix,
			 bool (*accept)(char before, const char *rest), char *text, size_t room);
