#include "symbols/cxx_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbols/cxx_scope.h"
#include "symbols/cxx_spelling.h"
#include "symbols/demangle.h"

/* How deeply types and scopes may nest, and how many one name may have. */
#define MAX_DEPTH 96
#define MAX_PARTS 20000
#define UNKNOWN "?"

/* NOLINTBEGIN(misc-no-recursion): types nest, and enter() bounds how deeply */

struct printer {
	struct entry_tree *tree;
	char *text;
	size_t size;
	int depth, parts;
	bool numbers_by_signature; /* gcc 13 and later count only lambdas with equal parameters */
	Dwarf_Die generic;	   /* while a lambda's parameters are written: its operator() */
	unsigned int autos;	   /* how many of them were `auto` so far */
};

/* A type is written around what it declares: "void (*" before it, and ")(int)" after. */
enum side {
	BEFORE,
	AFTER,
};

static void print_side(struct printer *printer, Dwarf_Die *owner, enum side side);
static void print_qualified(struct printer *printer, Dwarf_Die *entry);

static void add_bytes(struct printer *printer, const char *text, size_t size)
{
	for (size_t i = 0; i < size && text[i] && printer->size < MAX_NAME_SIZE - 1; i++)
		printer->text[printer->size++] = text[i];
	printer->text[printer->size] = '\0';
}

static void add(struct printer *printer, const char *text)
{
	add_bytes(printer, text, SIZE_MAX);
}

static char last_character(const struct printer *printer)
{
	return printer->size ? printer->text[printer->size - 1] : '\0';
}

static bool enter(struct printer *printer)
{
	if (printer->depth == MAX_DEPTH || printer->parts >= MAX_PARTS ||
	    printer->size == MAX_NAME_SIZE - 1) {
		add(printer, UNKNOWN);
		return false;
	}
	printer->depth++;
	printer->parts++;
	return true;
}

/* A type without its typedefs and its outermost qualifiers. */
struct bare_type {
	Dwarf_Die entry;
	int tag; /* 0 for void, and -1 if it cannot be read */
	bool is_const, is_volatile;
};

static struct bare_type type_of(Dwarf_Die *owner)
{
	struct bare_type type = { .entry = *owner };

	for (int i = 0; i < MAX_DEPTH; i++) {
		if (!dwarf_hasattr(&type.entry, DW_AT_type)) {
			type.tag = 0;
			return type;
		}
		if (!entry_follow(&type.entry, DW_AT_type, &type.entry))
			break;
		entry_follow(&type.entry, DW_AT_signature, &type.entry);
		type.tag = dwarf_tag(&type.entry);
		type.is_const |= type.tag == DW_TAG_const_type;
		type.is_volatile |= type.tag == DW_TAG_volatile_type;
		if (type.tag != DW_TAG_typedef && type.tag != DW_TAG_const_type &&
		    type.tag != DW_TAG_volatile_type && type.tag != DW_TAG_restrict_type)
			return type;
	}
	type.tag = -1;
	return type;
}

static void print_qualifiers(struct printer *printer, const struct bare_type *type)
{
	add(printer, type->is_const ? " const" : "");
	add(printer, type->is_volatile ? " volatile" : "");
}

/* In the parameters of a generic lambda, a deduced type is written auto:1, auto:2 and so on. */
static bool print_as_auto(struct printer *printer, const struct bare_type *type)
{
	if (!printer->generic.addr)
		return false;
	entry_for_each_child(child, printer->tree, &printer->generic)
	{
		const char *name = entry_text(&child, DW_AT_name);

		if (dwarf_tag(&child) == DW_TAG_template_type_parameter && name &&
		    text_starts_with(name, "auto:") &&
		    type_of(&child).entry.addr == type->entry.addr) {
			char text[32];

			snprintf(text, sizeof(text), "auto:%u", ++printer->autos);
			add(printer, text);
			return true;
		}
	}
	return false;
}

static void print_bare(struct printer *printer, struct bare_type *type, enum side side);

static void print_type(struct printer *printer, struct bare_type type)
{
	print_bare(printer, &type, BEFORE);
	add(printer,
	    type.tag == DW_TAG_subroutine_type || type.tag == DW_TAG_array_type ? " " : "");
	print_bare(printer, &type, AFTER);
}

static void separate(struct printer *printer, size_t *count)
{
	add(printer, (*count)++ ? ", " : "");
}

static void print_parameter_list(struct printer *printer, Dwarf_Die *list, size_t *count)
{
	entry_for_each_child(child, printer->tree, list)
	{
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_formal_parameter && !entry_flag(&child, DW_AT_artificial)) {
			Dwarf_Die parameter = entry_declaration(&child);
			struct bare_type type = type_of(&parameter);

			/* Qualifiers of the parameter itself are no part of the function's type. */
			type.is_const = type.is_volatile = false;
			separate(printer, count);
			print_type(printer, type);
		} else if (tag == DW_TAG_unspecified_parameters) {
			separate(printer, count);
			add(printer, "...");
		} else if (tag == DW_TAG_GNU_formal_parameter_pack && enter(printer)) {
			print_parameter_list(printer, &child, count);
			printer->depth--;
		}
	}
}

static void print_parameters(struct printer *printer, Dwarf_Die *function)
{
	size_t count = 0;

	add(printer, "(");
	print_parameter_list(printer, function, &count);
	add(printer, ")");
}

/* The const, volatile, & or && of a member function. */
static void print_member_qualifiers(struct printer *printer, Dwarf_Die *function)
{
	entry_for_each_child(child, printer->tree, function)
	{
		struct bare_type type;

		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		type = type_of(&child);
		if (entry_flag(&child, DW_AT_artificial) && type.tag == DW_TAG_pointer_type) {
			type = type_of(&type.entry);
			print_qualifiers(printer, &type);
		}
		break;
	}
	add(printer, entry_flag(function, DW_AT_reference) ? " &" : "");
	add(printer, entry_flag(function, DW_AT_rvalue_reference) ? " &&" : "");
}

static void print_pointer(struct printer *printer, struct bare_type *pointer, enum side side)
{
	struct bare_type target = type_of(&pointer->entry);
	bool needs_brackets =
		target.tag == DW_TAG_subroutine_type || target.tag == DW_TAG_array_type;
	Dwarf_Die class;

	if (side == AFTER) {
		add(printer, !needs_brackets ? "" : target.tag == DW_TAG_array_type ? ") " : ")");
		print_bare(printer, &target, AFTER);
		return;
	}
	print_bare(printer, &target, BEFORE);
	add(printer, needs_brackets ? " (" : "");
	if (entry_follow(&pointer->entry, DW_AT_containing_type, &class)) {
		add(printer, needs_brackets ? "" : " ");
		print_qualified(printer, &class);
		add(printer, "::");
	}
	add(printer, pointer->tag == DW_TAG_reference_type	    ? "&"
		     : pointer->tag == DW_TAG_rvalue_reference_type ? "&&"
								    : "*");
}

static void print_bounds(struct printer *printer, Dwarf_Die *array)
{
	entry_for_each_child(range, printer->tree, array)
	{
		u64 count = entry_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1;
		char text[32];

		snprintf(text, sizeof(text), "[%" PRIu64 "]", count);
		add(printer, count ? text : "[]");
	}
}

static void print_bare(struct printer *printer, struct bare_type *type, enum side side)
{
	struct bare_type element;

	if (!enter(printer))
		return;
	switch (type->tag) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_ptr_to_member_type:
		print_pointer(printer, type, side);
		break;
	case DW_TAG_array_type:
		/* The qualifiers of an array are those of its elements. */
		element = type_of(&type->entry);
		element.is_const |= type->is_const;
		element.is_volatile |= type->is_volatile;
		type->is_const = type->is_volatile = false;
		if (side == AFTER)
			print_bounds(printer, &type->entry);
		print_bare(printer, &element, side);
		break;
	case DW_TAG_subroutine_type:
		if (side == AFTER) {
			print_parameters(printer, &type->entry);
			print_member_qualifiers(printer, &type->entry);
		}
		print_side(printer, &type->entry, side);
		break;
	default:
		if (side == AFTER || print_as_auto(printer, type))
			break;
		if (type->tag <= 0)
			add(printer, type->tag ? UNKNOWN : "void");
		else if (cxx_is_class(&type->entry))
			print_qualified(printer, &type->entry);
		else
			add(printer,
			    cxx_builtin(entry_text(&type->entry, DW_AT_name) ?: UNKNOWN).name);
	}
	if (side == BEFORE)
		print_qualifiers(printer, type);
	printer->depth--;
}

static void print_side(struct printer *printer, Dwarf_Die *owner, enum side side)
{
	struct bare_type type = type_of(owner);

	print_bare(printer, &type, side);
}

static void print_value(struct printer *printer, Dwarf_Die *parameter)
{
	struct bare_type type = type_of(parameter);
	struct cxx_builtin builtin = cxx_builtin(entry_text(&type.entry, DW_AT_name) ?: UNKNOWN);
	u64 value = entry_number(parameter, DW_AT_const_value, 0);
	u64 encoding = entry_number(&type.entry, DW_AT_encoding, 0);
	char text[32];

	if (type.tag == DW_TAG_base_type && encoding == DW_ATE_boolean) {
		add(printer, value ? "true" : "false");
		return;
	}
	if (!builtin.suffix) {
		add(printer, "(");
		print_type(printer, type);
		add(printer, ")");
	}
	if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		snprintf(text, sizeof(text), "%" PRId64, (s64)value);
	else
		snprintf(text, sizeof(text), "%" PRIu64, value);
	add(printer, text);
	add(printer, builtin.suffix ?: "");
}

/* False if an argument is of a kind that DWARF does not spell out, such as an address. */
static bool print_argument_list(struct printer *printer, Dwarf_Die *list, size_t *count)
{
	const char *first = NULL;
	bool whole = true;

	entry_for_each_child(child, printer->tree, list)
	{
		const char *name;
		int tag = dwarf_tag(&child);

		if (tag != DW_TAG_template_type_parameter &&
		    tag != DW_TAG_template_value_parameter &&
		    tag != DW_TAG_GNU_template_template_param &&
		    tag != DW_TAG_GNU_template_parameter_pack)
			continue;
		/* gcc lists the arguments of some member templates twice. */
		name = entry_text(&child, DW_AT_name);
		if (first && name && !strcmp(first, name))
			break;
		first = first ?: name;
		if (tag == DW_TAG_GNU_template_parameter_pack) {
			if (!enter(printer))
				break;
			whole &= print_argument_list(printer, &child, count);
			printer->depth--;
			continue;
		}
		separate(printer, count);
		if (tag == DW_TAG_template_type_parameter)
			print_type(printer, type_of(&child));
		else if (tag == DW_TAG_GNU_template_template_param)
			add(printer, entry_text(&child, DW_AT_GNU_template_name) ?: UNKNOWN);
		else if (dwarf_hasattr(&child, DW_AT_const_value))
			print_value(printer, &child);
		else
			whole = false;
	}
	return whole;
}

/* gcc lists no arguments for a class like std::allocator, but its base class has the same ones. */
static Dwarf_Die find_argument_list(struct printer *printer, Dwarf_Die *entry,
				    const char *arguments)
{
	Dwarf_Die list = *entry;

	if (!cxx_is_class(entry))
		return list;
	entry_for_each_child(child, printer->tree, entry)
	{
		struct bare_type base;
		const char *name;

		if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
			return *entry;
		if (dwarf_tag(&child) != DW_TAG_inheritance)
			continue;
		base = type_of(&child);
		name = cxx_find_arguments(entry_text(&base.entry, DW_AT_name) ?: "");
		if (name && !strcmp(name, arguments))
			list = base.entry;
	}
	return list;
}

/*
 * The stored name has the arguments in gcc's own spelling, in which all lambdas look alike. It is
 * used only where the entries of the arguments are incomplete.
 */
static void print_template_name(struct printer *printer, Dwarf_Die *entry, const char *name)
{
	const char *arguments = cxx_find_arguments(name);
	size_t count = 0, start;
	Dwarf_Die list;

	if (!arguments) {
		add(printer, name);
		return;
	}
	add_bytes(printer, name, (size_t)(arguments - name));
	start = printer->size;
	list = find_argument_list(printer, entry, arguments);
	add(printer, "<");
	if (print_argument_list(printer, &list, &count) &&
	    (count >= cxx_count_arguments(arguments) || printer->size == MAX_NAME_SIZE - 1)) {
		add(printer, last_character(printer) == '>' ? " >" : ">");
		return;
	}
	printer->size = start;
	add(printer, arguments);
}

static void print_lambda_parameters(struct printer *printer, Dwarf_Die *call)
{
	Dwarf_Die outer = printer->generic;
	unsigned int outer_autos = printer->autos;

	if (!call->addr) {
		add(printer, "(" UNKNOWN ")");
		return;
	}
	printer->generic = *call;
	printer->autos = 0;
	print_parameters(printer, call);
	printer->generic = outer;
	printer->autos = outer_autos;
}

struct numbering {
	struct printer *printer;
	const char *parameters; /* NULL when classes other than lambdas are counted */
	unsigned int number;
};

static void count_earlier(Dwarf_Die *earlier, void *context)
{
	struct numbering *numbering = context;
	struct printer other = *numbering->printer;
	char text[MAX_NAME_SIZE];
	Dwarf_Die call;

	if (cxx_is_lambda(other.tree, earlier, &call) != !!numbering->parameters)
		return;
	if (numbering->parameters && other.numbers_by_signature) {
		other.text = text;
		other.size = 0;
		print_lambda_parameters(&other, &call);
		numbering->printer->parts = other.parts;
		if (strcmp(text, numbering->parameters) != 0)
			return;
	}
	numbering->number++;
}

static void print_unnamed(struct printer *printer, Dwarf_Die *type, bool is_local)
{
	struct numbering numbering = { .printer = printer, .number = 1 };
	const char *name;
	Dwarf_Die call;
	bool is_lambda = cxx_is_lambda(printer->tree, type, &call);
	char text[32];

	name = is_lambda && is_local
		       ? NULL
		       : cxx_declared_with(printer->tree, type,
					   is_lambda ? DW_TAG_variable : DW_TAG_typedef);
	add(printer, name ?: "");
	if (name && !is_lambda)
		return;
	add(printer, name ? "::" : "");
	add(printer, is_lambda ? "{lambda" : "{unnamed type");
	if (is_lambda) {
		numbering.parameters = printer->text + printer->size;
		print_lambda_parameters(printer, &call);
	}
	/* A lambda outside any function is in the scope of the variable that it initializes. */
	if (!name)
		cxx_for_each_earlier(printer->tree, type, count_earlier, &numbering);
	snprintf(text, sizeof(text), "#%u}", numbering.number);
	add(printer, text);
}

/* A local name is "_ZZ", its function, "E" and itself. So the demangler omits the return type. */
static __attribute__((noinline)) void print_mangled_scope(struct printer *printer,
							  const char *mangled)
{
	char local[MAX_MANGLED_SIZE], buffer[MAX_NAME_SIZE];
	const char *text;

	snprintf(local, sizeof(local), "_ZZ%sE1x", mangled + strlen("_Z"));
	text = demangle(local, buffer);
	add_bytes(printer, text, strlen(text) - strlen("::x"));
}

/* A public function has a mangled name, unless it is `main` or extern "C". */
static bool has_bare_name(struct entry_tree *tree, Dwarf_Die *function, const char *name)
{
	Dwarf_Die scope;

	return text_starts_with(name, "_GLOBAL__") ||
	       (entry_flag(function, DW_AT_external) && !strchr(name, '<') &&
		!(cxx_scope_of(tree, function, &scope) && cxx_is_class(&scope)));
}

/* Writes the scope and "::", if there is one. Tells whether it is a function. */
static bool print_scope(struct printer *printer, Dwarf_Die *entry)
{
	Dwarf_Die scope;

	if (!cxx_scope_of(printer->tree, entry, &scope))
		return false;
	print_qualified(printer, &scope);
	add(printer, "::");
	return !cxx_is_class(&scope) && dwarf_tag(&scope) != DW_TAG_namespace;
}

static void print_function(struct printer *printer, Dwarf_Die *entry, const char *name)
{
	Dwarf_Die declaration = entry_declaration(entry), described = entry_description(entry);

	print_scope(printer, &declaration);
	if (cxx_is_conversion(name)) {
		add(printer, "operator ");
		print_type(printer, type_of(&declaration));
	} else if (text_starts_with(name, "operator ") && strstr(name, " []")) {
		add_bytes(printer, name, (size_t)(strstr(name, " []") - name));
		add(printer, "[]");
	} else {
		print_template_name(printer, &described, name);
	}
	print_parameters(printer, &described);
	print_member_qualifiers(printer, &described);
}

static void print_qualified(struct printer *printer, Dwarf_Die *entry)
{
	Dwarf_Die declaration = entry_declaration(entry), full = *entry;
	const char *name = entry_text(entry, DW_AT_name), *mangled;

	if (!enter(printer))
		return;
	if (dwarf_tag(entry) == DW_TAG_namespace) {
		print_scope(printer, entry);
		add(printer, name ?: "(anonymous namespace)");
	} else if (cxx_is_class(entry)) {
		bool is_local = print_scope(printer, &declaration);

		entry_follow(entry, DW_AT_signature, &full);
		name = cxx_class_name(&full);
		/* A stand-in for a type unit that was not read. */
		if (!name && dwarf_hasattr(&full, DW_AT_signature))
			name = UNKNOWN;
		if (name)
			print_template_name(printer, &full, cxx_abbreviate(name));
		else
			print_unnamed(printer, &full, is_local);
	} else if ((mangled = entry_mangled_name(entry))) {
		print_mangled_scope(printer, mangled);
	} else if (!name || has_bare_name(printer->tree, &declaration, name)) {
		add(printer, name ?: UNKNOWN);
	} else {
		print_function(printer, entry, name);
	}
	printer->depth--;
}

/* NOLINTEND(misc-no-recursion) */

/* Only the name of a template has its return type, and not that of a constructor or conversion. */
static void print_return_type(struct printer *printer, Dwarf_Die *function, const char *name)
{
	const char *arguments = cxx_find_arguments(name), *class;
	Dwarf_Die scope, call;

	if (!arguments || *name == '~' || arguments == name || cxx_is_conversion(name))
		return;
	if (cxx_scope_of(printer->tree, function, &scope) && cxx_is_class(&scope)) {
		size_t size = (size_t)(arguments - name);

		class = cxx_class_name(&scope);
		if (class && strcspn(class, "<") == size && !strncmp(class, name, size))
			return;
		if (cxx_is_lambda(printer->tree, &scope, &call)) {
			add(printer, "auto ");
			return;
		}
	}
	print_type(printer, type_of(function));
	add(printer, " ");
}

static bool is_cxx(u64 language)
{
	/* C++17, C++20 and C++23 are not yet in every dwarf.h. */
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == 0x2a || language == 0x2b || language == 0x3a;
}

/* With -g1 or -gline-tables-only, a unit has neither scopes nor parameters to build a name from. */
static bool describes_types(struct entry_tree *tree, Dwarf_Die *unit)
{
	entry_for_each_child(child, tree,
			     unit) if (dwarf_tag(&child) != DW_TAG_subprogram &&
				       dwarf_tag(&child) != DW_TAG_variable) return true;
	return false;
}

bool cxx_name_build(struct entry_tree *tree, Dwarf_Die *unit, Dwarf_Die *function,
		    char name[MAX_NAME_SIZE])
{
	struct printer printer = { .tree = tree, .text = name };
	Dwarf_Die declaration = entry_declaration(function), home;
	const char *bare = entry_text(function, DW_AT_name), *producer;

	/* After LTO, code and source are in different units. dwz's units have no language. */
	if (!bare || !dwarf_diecu(&declaration, &home, NULL, NULL))
		return false;
	if (dwarf_hasattr(&home, DW_AT_language))
		unit = &home;
	if (!is_cxx(entry_number(unit, DW_AT_language, 0)) || !describes_types(tree, unit) ||
	    has_bare_name(tree, &declaration, bare))
		return false;
	/* Such as "GNU C++17 12.2.0". Other compilers leave out only names that are not mangled. */
	producer = entry_text(unit, DW_AT_producer) ?: entry_text(&home, DW_AT_producer);
	if (producer && !text_starts_with(producer, "GNU "))
		return false;
	producer = producer ? strchr(producer + strlen("GNU "), ' ') : NULL;
	printer.numbers_by_signature = producer && strtoul(producer, NULL, 10) >= 13;
	print_return_type(&printer, &declaration, bare);
	print_function(&printer, function, bare);
	return true;
}
