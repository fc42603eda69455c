#include "symbols/demangle_limits.h"

#include <string.h>

#include "base/map.h"

#define DIGITS "0123456789"
#define BASE_62 DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_REPARSED_BYTES (1 << 20)
#define MAX_EXPANDED_PARTS 500000
/* The printer takes up to 64 bytes of stack for each pair of a template and a reference. */
#define MAX_PAIRS 60000
/* A name of this length has no room for so many pairs. */
#define SHORT_NAME_SIZE 1024

/* In `for<'a, ...>`, the number of lifetimes is counted out even where nothing is printed. */
bool rust_name_is_safe(const char *name)
{
	for (const char *at = name; (at = strchr(at + 1, 'G'));) {
		size_t digits;

		if (at[-1] != 'F' && at[-1] != 'D')
			continue;
		digits = strspn(at + 1, BASE_62);
		if (digits > 3 && at[1 + digits] == '_')
			return false;
	}
	return true;
}

/*
 * In a conversion operator ("cv"), the parser reads the arguments after a template parameter
 * ("T_I", "T0_I") twice. Where those are nested, each level doubles the time.
 */
bool cxx_name_is_safe(const char *name)
{
	const char *at = strstr(name, "cv");
	size_t work = at ? strlen(at) : 0;

	while (at && work <= MAX_REPARSED_BYTES && (at = strchr(at, 'T'))) {
		at += 1 + strspn(at + 1, DIGITS);
		if (at[0] == '_' && at[1] == 'I')
			work *= 2;
	}
	return work <= MAX_REPARSED_BYTES;
}

struct children {
	const struct demangle_component *left, *right;
};

static struct children children_of(const struct demangle_component *part)
{
	switch (part->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
		return (struct children){ 0 };
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return (struct children){ .left = part->u.s_unary_num.sub };
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		return (struct children){ .left = part->u.s_extended_operator.name };
	case DEMANGLE_COMPONENT_CTOR:
		return (struct children){ .left = part->u.s_ctor.name };
	case DEMANGLE_COMPONENT_DTOR:
		return (struct children){ .left = part->u.s_dtor.name };
	default:
		return (struct children){ part->u.s_binary.left, part->u.s_binary.right };
	}
}

/* Takes one from `budget` for each part, as often as back references repeat it. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the name is long
static void count_expanded(const struct demangle_component *part, int *budget)
{
	for (; part && --*budget >= 0; part = children_of(part).right)
		count_expanded(children_of(part).left, budget);
}

/* The printer searches the whole pattern of a parameter pack before it writes anything. */
static bool packs_are_small(const char *name, const struct demangle_component *tree)
{
	int budget = MAX_EXPANDED_PARTS;

	if (strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ"))
		count_expanded(tree, &budget);
	return budget >= 0;
}

struct census {
	struct map seen;
	size_t templates, references;
	bool failed;
};

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the name is long
static void count_distinct(const struct demangle_component *part, struct census *census)
{
	for (; part; part = children_of(part).right) {
		const struct demangle_component *left = children_of(part).left;
		struct map_entry *entry = map_insert(&census->seen, (uintptr_t)part);

		census->failed |= !entry;
		if (!entry || entry->value++)
			return;
		census->templates += part->type == DEMANGLE_COMPONENT_TEMPLATE;
		census->references += (part->type == DEMANGLE_COMPONENT_REFERENCE ||
				       part->type == DEMANGLE_COMPONENT_RVALUE_REFERENCE) &&
				      left && left->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM;
		count_distinct(left, census);
	}
}

static bool fits_on_stack(const struct demangle_component *tree)
{
	struct census census = { 0 };

	count_distinct(tree, &census);
	map_free(&census.seen);
	return !census.failed && census.templates * census.references <= MAX_PAIRS;
}

bool cxx_tree_is_safe(const char *name, const struct demangle_component *tree)
{
	return packs_are_small(name, tree) &&
	       (strlen(name) <= SHORT_NAME_SIZE || fits_on_stack(tree));
}
