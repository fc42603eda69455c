#include "symbols/dwarf_entry.h"

#include "base/search.h"
#include "symbols/demangle.h"

/* How many references may lead from a copy of a function to its declaration. */
#define MAX_ORIGINS 16

u64 attribute_offset(Dwarf_Attribute *attribute, u64 otherwise)
{
	Dwarf_Attribute plain = *attribute;
	Dwarf_Word value;
	u8 size = 4;

	dwarf_cu_info(plain.cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
	plain.code = DW_AT_const_value;
	if (plain.form == DW_FORM_ref_sup4 || (plain.form == DW_FORM_sec_offset && size == 4))
		plain.form = DW_FORM_data4;
	else if (plain.form == DW_FORM_ref_sup8 || plain.form == DW_FORM_sec_offset)
		plain.form = DW_FORM_data8;
	return dwarf_formudata(&plain, &value) ? otherwise : value;
}

u64 entry_offset(Dwarf_Die *entry, unsigned int name, u64 otherwise)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(entry, name, &attribute) ? attribute_offset(&attribute, otherwise)
						   : otherwise;
}

static bool follow_attribute(Dwarf_Attribute *attribute, Dwarf_Die *target)
{
	Dwarf *shared;

	if (attribute->form != DW_FORM_ref_sup4 && attribute->form != DW_FORM_ref_sup8)
		return dwarf_formref_die(attribute, target);
	/* libdw 0.188 would look for this offset in the wrong file. */
	shared = dwarf_getalt(dwarf_cu_getdwarf(attribute->cu));
	return shared && dwarf_offdie(shared, attribute_offset(attribute, UINT64_MAX), target);
}

bool entry_follow(Dwarf_Die *entry, unsigned int name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;
	Dwarf_Die found;

	if (!dwarf_attr(entry, name, &attribute) || !follow_attribute(&attribute, &found))
		return false;
	*target = found;
	return true;
}

static bool go_to_origin(Dwarf_Die *entry)
{
	return entry_follow(entry, DW_AT_abstract_origin, entry) ||
	       entry_follow(entry, DW_AT_specification, entry);
}

Dwarf_Die entry_declaration(Dwarf_Die *entry)
{
	Dwarf_Die origin = *entry;

	for (int i = 0; i < MAX_ORIGINS && go_to_origin(&origin); i++)
		continue;
	return origin;
}

Dwarf_Die entry_description(Dwarf_Die *entry)
{
	Dwarf_Die origin = *entry, found = *entry;

	for (int i = 0; i < MAX_ORIGINS && go_to_origin(&origin); i++)
		if (dwarf_haschildren(&origin) > 0)
			found = origin;
	return found;
}

Dwarf_Attribute *entry_attribute(Dwarf_Die *entry, unsigned int name, Dwarf_Attribute *attribute)
{
	Dwarf_Die origin = *entry;

	for (int i = 0; !dwarf_attr(&origin, name, attribute); i++)
		if (i == MAX_ORIGINS || !go_to_origin(&origin))
			return NULL;
	return attribute;
}

const char *entry_text(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(entry_attribute(entry, name, &attribute));

	return text && *text ? text : NULL;
}

u64 entry_number(Dwarf_Die *entry, unsigned int name, u64 otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(entry_attribute(entry, name, &attribute), &value) ? otherwise
										 : value;
}

bool entry_flag(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	bool value;

	return !dwarf_formflag(entry_attribute(entry, name, &attribute), &value) && value;
}

const char *entry_mangled_name(Dwarf_Die *entry)
{
	const char *name =
		entry_text(entry, DW_AT_linkage_name) ?: entry_text(entry, DW_AT_MIPS_linkage_name);

	/* In C, a linkage name is an internal alias, such as glibc's __GI_strlen. */
	return name && is_mangled(name) ? name : NULL;
}

bool entry_next(struct entry_tree *tree, Dwarf_Die *entry)
{
	if (!tree->status)
		tree->status = work_step(tree->work);
	return !tree->status && !dwarf_siblingof(entry, entry);
}

static const struct map_entry *index_children(struct entry_tree *tree, Dwarf_Die *parent)
{
	struct map_entry *list = map_find(&tree->parents, (uintptr_t)parent->addr);
	u64 first = tree->children.count;

	if (list)
		return list;
	entry_for_each_child(child, tree, parent) tree->status =
		tree->status ?: vec_push(&tree->children, child.addr);
	list = tree->status ? NULL : map_insert(&tree->parents, (uintptr_t)parent->addr);
	if (list)
		list->value = first << 32 | (tree->children.count - first);
	else if (!tree->status)
		tree->status = -ENOMEM;
	return list;
}

/* Children follow their parent in the file, so `address` lies within the last child before it. */
static void *find_child(struct entry_tree *tree, Dwarf_Die *parent, const void *address)
{
	const struct map_entry *list = index_children(tree, parent);
	size_t first = list ? list->value >> 32 : 0;
	size_t end = list ? first + (u32)list->value : 0;
	size_t low = search_first_not(i, first, end, tree->children.items[i] <= address);

	return low > first ? tree->children.items[low - 1] : NULL;
}

bool entry_parent(struct entry_tree *tree, Dwarf_Die *entry, Dwarf_Die *parent)
{
	Dwarf_Die above;

	if (!dwarf_diecu(entry, &above, NULL, NULL))
		return false;
	for (int depth = 0; depth < MAX_TREE_DEPTH && !tree->status; depth++) {
		void *child = find_child(tree, &above, entry->addr);

		if (!child)
			break;
		if (child == entry->addr) {
			*parent = above;
			return true;
		}
		above = (Dwarf_Die){ .addr = child, .cu = above.cu };
	}
	return false;
}

size_t entry_tree_memory(const struct entry_tree *tree)
{
	return tree->parents.capacity * sizeof(struct map_entry) +
	       tree->children.capacity * sizeof(void *);
}

void entry_tree_free(struct entry_tree *tree)
{
	map_free(&tree->parents);
	vec_free(&tree->children);
}
