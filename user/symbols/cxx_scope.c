#include "symbols/cxx_scope.h"

#include <string.h>

bool cxx_is_class(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);

	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static bool is_block(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);

	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool parent_outside_blocks(struct entry_tree *tree, Dwarf_Die *entry, Dwarf_Die *parent)
{
	*parent = *entry;
	do {
		if (!entry_parent(tree, parent, parent))
			return false;
	} while (is_block(parent));
	return true;
}

bool cxx_scope_of(struct entry_tree *tree, Dwarf_Die *entry, Dwarf_Die *scope)
{
	return parent_outside_blocks(tree, entry, scope) &&
	       (cxx_is_class(scope) || dwarf_tag(scope) == DW_TAG_namespace ||
		dwarf_tag(scope) == DW_TAG_subprogram ||
		dwarf_tag(scope) == DW_TAG_inlined_subroutine);
}

const char *cxx_class_name(Dwarf_Die *type)
{
	const char *name = entry_text(type, DW_AT_name);

	/* gcc makes up names such as ._anon_3 and <lambda(int)>. */
	return name && *name != '.' && *name != '<' ? name : NULL;
}

bool cxx_is_lambda(struct entry_tree *tree, Dwarf_Die *type, Dwarf_Die *call)
{
	bool is_lambda = false;

	*call = (Dwarf_Die){ 0 };
	if (cxx_class_name(type))
		return false;
	entry_for_each_child(member, tree, type)
	{
		const char *name = entry_text(&member, DW_AT_name);

		if (!name || dwarf_tag(&member) != DW_TAG_subprogram)
			continue;
		is_lambda |= !strncmp(name + (*name == '~'), "<lambda", strlen("<lambda"));
		if (!strncmp(name, "operator()", strlen("operator()"))) {
			*call = member;
			return is_lambda || entry_flag(&member, DW_AT_artificial);
		}
	}
	return is_lambda;
}

const char *cxx_declared_with(struct entry_tree *tree, Dwarf_Die *type, int tag)
{
	Dwarf_Die parent, its_type;

	if (!entry_parent(tree, type, &parent))
		return NULL;
	entry_for_each_child(other, tree, &parent)
	{
		if (dwarf_tag(&other) != tag || !entry_follow(&other, DW_AT_type, &its_type))
			continue;
		if (dwarf_tag(&its_type) == DW_TAG_const_type)
			entry_follow(&its_type, DW_AT_type, &its_type);
		if (its_type.addr == type->addr)
			return entry_text(&other, DW_AT_name);
	}
	return NULL;
}

static bool comes_before(Dwarf_Die *a, Dwarf_Die *b)
{
	static const unsigned int keys[] = { DW_AT_decl_line, DW_AT_decl_column };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		u64 left = entry_number(a, keys[i], 0), right = entry_number(b, keys[i], 0);

		if (left != right)
			return left < right;
	}
	return a->addr < b->addr;
}

void cxx_for_each_earlier(struct entry_tree *tree, Dwarf_Die *type,
			  void (*visit)(Dwarf_Die *earlier, void *context), void *context)
{
	Dwarf_Die path[MAX_TREE_DEPTH], scope;
	size_t depth = parent_outside_blocks(tree, type, &scope) && !dwarf_child(&scope, path);

	while (depth) {
		Dwarf_Die *entry = &path[depth - 1];

		if (cxx_is_class(entry) && !cxx_class_name(entry) && comes_before(entry, type))
			visit(entry, context);
		if (depth < MAX_TREE_DEPTH && is_block(entry) && !dwarf_child(entry, entry + 1)) {
			depth++;
			continue;
		}
		while (depth && !entry_next(tree, &path[depth - 1]))
			depth--;
	}
}
