/*
 * gcc stores no mangled name in DWARF for a function that other units cannot call: a static one, a
 * lambda, a member of a local class or of an anonymous namespace, or a template given one of those.
 * This puts such a name together from scopes and types, spelt as the demangler would spell it.
 */
#pragma once

#include "symbols/dwarf_entry.h"
#include "symbols/symtab.h"

/*
 * Writes the full name of a function, cut to fit. `unit` is the one that holds its code. False if
 * the function is not C++, or is known by its bare name as `main` is.
 */
bool cxx_name_build(struct entry_tree *tree, Dwarf_Die *unit, Dwarf_Die *function,
		    char name[MAX_NAME_SIZE]);
