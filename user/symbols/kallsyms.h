/* A table in the form of /proc/kallsyms. Starts as all zeroes. */
#pragma once

#include <stdio.h>

#include "symbols/symtab.h"

struct kallsyms {
	struct symtab table;
	u64 text, stext; /* the addresses of _text and _stext; 0 if hidden or absent */
};

/*
 * The list gives no sizes, so a function ends where the next symbol starts. Of aliases the first
 * holds, as in the kernel's own traces. Gives 0, -ENOMEM or FILE_TOO_LARGE.
 */
int kallsyms_read(struct kallsyms *symbols, FILE *file);
/* Sets only `text` and `stext`, and reads no further than it must for that. */
void kallsyms_read_start(struct kallsyms *symbols, FILE *file);

/* Padding, and the linker's marks around sections: these only end the function before them. */
bool kallsyms_is_marker(const char *name);

/* Returns the symbol's owner, such as "[ext4]", or "" for the image; NULL if there is no symbol. */
const char *kallsyms_find(const struct kallsyms *symbols, u64 address, char name[MAX_NAME_SIZE]);
void kallsyms_free(struct kallsyms *symbols);
