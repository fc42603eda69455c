/* Where a C++ entry lies, and what tells a class that has no name from the others there. */
#pragma once

#include "symbols/dwarf_entry.h"

bool cxx_is_class(Dwarf_Die *entry);

/* The namespace, class or function around an entry. False at the top of a unit. */
bool cxx_scope_of(struct entry_tree *tree, Dwarf_Die *entry, Dwarf_Die *scope);

/* Whether a class is that of a lambda. If so, sets its operator(), or all zeroes if it has none. */
bool cxx_is_lambda(struct entry_tree *tree, Dwarf_Die *type, Dwarf_Die *call);

/* The name of a typedef or variable (by `tag`) that is declared beside `type` and has that type. */
const char *cxx_declared_with(struct entry_tree *tree, Dwarf_Die *type, int tag);

/*
 * Calls `visit` for each class without a name that comes before `type` in the source of its scope.
 * Compilers number such classes in that order.
 */
void cxx_for_each_earlier(struct entry_tree *tree, Dwarf_Die *type,
			  void (*visit)(Dwarf_Die *earlier, void *context), void *context);

/* A class's name, or NULL if it has none that was written in the source. */
const char *cxx_class_name(Dwarf_Die *type);
