/* Reads the attributes of DWARF entries, and finds their parents, which libdw does not keep. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"
#include "base/vec.h"
#include "symbols/work_limit.h"

#define MAX_TREE_DEPTH 256

/* Goes to the entry that an attribute refers to. `target` may be `entry`. */
bool entry_follow(Dwarf_Die *entry, unsigned int name, Dwarf_Die *target);

/* An offset or index as it is stored. libdw would check it against a section, or add a base. */
u64 attribute_offset(Dwarf_Attribute *attribute, u64 otherwise);
u64 entry_offset(Dwarf_Die *entry, unsigned int name, u64 otherwise);

/* From a copy of a function, or from a definition, to the entry that first declares it. */
Dwarf_Die entry_declaration(Dwarf_Die *entry);
/* The last entry on that way that has children. With type units, a declaration has none. */
Dwarf_Die entry_description(Dwarf_Die *entry);

/* These also look in the entries on the way to the declaration. */
Dwarf_Attribute *entry_attribute(Dwarf_Die *entry, unsigned int name, Dwarf_Attribute *attribute);
const char *entry_text(Dwarf_Die *entry, unsigned int name);
u64 entry_number(Dwarf_Die *entry, unsigned int name, u64 otherwise);
bool entry_flag(Dwarf_Die *entry, unsigned int name);
/* The function's C++ or Rust symbol, or NULL. */
const char *entry_mangled_name(Dwarf_Die *entry);

/* The children of the entries that have been searched so far. Starts as all zeroes, with `work`. */
struct entry_tree {
	struct work_limit *work;
	struct map parents; /* from an entry's address to (its first child's index << 32 | count) */
	VEC(void *) children;
	int status; /* not 0 once time or memory has run out; searches then find nothing */
};

/* False for the top entry of a unit. `parent` may be `entry`. */
bool entry_parent(struct entry_tree *tree, Dwarf_Die *entry, Dwarf_Die *parent);

bool entry_next(struct entry_tree *tree, Dwarf_Die *entry);
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define entry_for_each_child(child, tree, parent)                                                  \
	for (Dwarf_Die child, *child##_more = dwarf_child(parent, &child) ? NULL : &child;         \
	     child##_more; child##_more = entry_next(tree, &child) ? &child : NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

size_t entry_tree_memory(const struct entry_tree *tree);
void entry_tree_free(struct entry_tree *tree);
