/*
 * Named address ranges, 16 bytes each. The names are in memory, or stay in a file's string table
 * and are read when asked for. Starts as all zeroes.
 */
#pragma once

#include "base/vec.h"

/* Longer names are cut. */
#define MAX_NAME_SIZE 4096
#define MAX_SYMBOL_SIZE ((1U << 30) - 1)
#define MAX_SYMBOLS (8U << 20)

/* Among aliases, the lowest wins. */
enum symbol_rank {
	RANK_GLOBAL,
	RANK_LOCAL,
	RANK_LABEL,
};

struct symbol {
	u64 start;
	u32 size : 30;
	u32 rank : 2;
	u32 name; /* an offset into the names */
};

struct symtab {
	VEC(struct symbol) symbols;
	VEC(char) names;
	/* Where the names are if file_size is not 0. The descriptor is borrowed. */
	int fd;
	u64 file_offset, file_size;
};

/* Copies the name. Gives 0, -ENOMEM or FILE_TOO_LARGE. */
int symtab_add(struct symtab *table, u64 start, u64 size, enum symbol_rank rank, const char *name,
	       size_t name_size);
/* Call it between adding and finding. */
void symtab_sort(struct symtab *table);

/*
 * The innermost symbol that covers `address`, or NULL. Of aliases it takes the one that people know
 * the function by, whatever their order was. The name has no version suffix if it is from a file.
 */
const struct symbol *symtab_find(const struct symtab *table, u64 address, char name[MAX_NAME_SIZE]);

size_t symtab_memory(const struct symtab *table);
void symtab_free(struct symtab *table);
