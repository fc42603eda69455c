/*
 * Decides which function of the DWARF lies at an address, and what to call it. After identical code
 * folding, several functions and several symbols lie there, and the two choices have to agree.
 */
#pragma once

#include "base/arena.h"
#include "symbols/dwarf_index.h"
#include "symbols/symtab.h"

struct function_namer {
	struct dwarf_index *index;
	const struct symtab *symbols; /* may be NULL */
	struct map names;	      /* from the address of a declaration to its name */
	struct arena text;
};

struct function {
	struct unit *unit; /* NULL if DWARF says nothing of the address */
	Dwarf_Die entry;   /* all zeroes if it has only lines there */
	const char *name;  /* NULL if neither has a name; may be the caller's buffer */
};

/* `symbol` is what the namer's table has for the address, or NULL; `name` holds its name. */
int function_find(struct function_namer *namer, u64 address, const struct symbol *symbol,
		  char name[MAX_MANGLED_SIZE], struct function *function);

/* The name of an inlined function, or NULL. It reads as a copy that is not inlined would. */
int function_name_inlined(struct function_namer *namer, struct unit *unit, Dwarf_Die *call,
			  const char **name);

void function_namer_free(struct function_namer *namer);
