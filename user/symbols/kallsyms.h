/* A table in the form of /proc/kallsyms. Starts as all zeroes. */
#pragma once

#include <stdio.h>

#include "base/map.h"
#include "symbols/symtab.h"

struct kallsyms {
	struct symtab table;
	u64 text, stext; /* the addresses of _text and _stext; 0 if hidden or absent */
	u64 image_end;	 /* the last symbol that is not a module's */
};

/*
 * The list gives no sizes, so a function ends where the next symbol starts, unless `sizes` has its
 * address. That may be NULL. Gives 0, -ENOMEM or FILE_TOO_LARGE.
 */
int kallsyms_read(struct kallsyms *symbols, FILE *file, const struct map *sizes);
/* Reads no further than _text, and returns its address. */
u64 kallsyms_find_text(FILE *file);

/* Returns the symbol's owner, such as "[ext4]", or "" for the image; NULL if there is no symbol. */
const char *kallsyms_find(const struct kallsyms *symbols, u64 address, char name[MAX_NAME_SIZE]);
void kallsyms_free(struct kallsyms *symbols);
