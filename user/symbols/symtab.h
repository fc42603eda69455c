/*
 * A sorted table of named address ranges, 16 bytes each. The names are either in memory, or stay in
 * a file's string table and are read when asked for. All zeroes is an empty table.
 */
#pragma once

#include "base/vec.h"

/* Longer names are cut. */
#define MAX_NAME_SIZE 4096
/* A mangled name may be longer, because it cannot be demangled once it is cut. */
#define MAX_MANGLED_SIZE 32768
#define MAX_SYMBOL_SIZE ((1U << 29) - 1)
#define MAX_SYMBOLS (8U << 20)
/* How many of the symbols at one address are looked at. */
#define MAX_ALIASES 64

/* Among aliases, the lowest wins. */
enum symbol_rank {
	RANK_GLOBAL,
	RANK_LOCAL,
	RANK_INDIRECT, /* STT_GNU_IFUNC: the code here only chooses the function of this name */
	RANK_LABEL,
};

struct symbol {
	u64 start;
	u32 size : 29;
	u32 rank : 2;
	u32 weak : 1;
	u32 name; /* an offset into the names */
};

struct symtab {
	VEC(struct symbol) symbols;
	VEC(char) names;
	/* Where the names are if file_size is not 0. The descriptor is borrowed, or negative if
	 * `names` is a copy. */
	int fd;
	u64 file_offset, file_size;
};

/* Copies the name. Gives 0, -ENOMEM or FILE_TOO_LARGE. */
int symtab_add(struct symtab *table, u64 start, u64 size, enum symbol_rank rank, const char *name,
	       size_t name_size);
/* Must be called after the last symbol is added, and before any search. */
void symtab_sort(struct symtab *table);
/* Copies the names out of their file, which may then be closed. Gives 0 or a negative code. */
int symtab_leave_file(struct symtab *table);

/*
 * The innermost symbol that covers `address`, or NULL. Of aliases it takes the one that people know
 * the function by, whatever their order was. The name has no version suffix if it is from a file.
 */
const struct symbol *symtab_find(const struct symtab *table, u64 address, char name[MAX_NAME_SIZE]);

/* The same, but a name that is stored in a file is not cut at MAX_NAME_SIZE. */
const struct symbol *symtab_find_whole(const struct symtab *table, u64 address,
				       char name[MAX_MANGLED_SIZE]);

/* The same among the symbols of one rank that start at `address`, whatever their size. */
const struct symbol *symtab_find_start(const struct symtab *table, u64 address,
				       enum symbol_rank rank, char name[MAX_NAME_SIZE]);

/* Where the first symbol after `address` starts, or UINT64_MAX. */
u64 symtab_next_start(const struct symtab *table, u64 address);

/* All symbols that start where this one does: sets the first, and gives their number. */
size_t symtab_aliases(const struct symtab *table, const struct symbol *symbol,
		      const struct symbol **first);

/* Reads a symbol's name as symtab_find_whole does. False if it cannot be read. */
bool symtab_name(const struct symtab *table, const struct symbol *symbol,
		 char name[MAX_MANGLED_SIZE]);

size_t symtab_memory(const struct symtab *table);
void symtab_free(struct symtab *table);
