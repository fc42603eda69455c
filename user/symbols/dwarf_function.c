#include "symbols/dwarf_function.h"

#include <string.h>

#include "symbols/cxx_name.h"
#include "symbols/demangle.h"

#define MAX_CANDIDATES 64

struct candidates {
	struct function items[MAX_CANDIDATES];
	size_t count;
};

/* The name that DWARF alone gives a function, or NULL. */
static const char *own_name(struct function_namer *namer, struct unit *unit, Dwarf_Die *entry,
			    char buffer[MAX_NAME_SIZE])
{
	const char *mangled = entry_mangled_name(entry);

	if (mangled)
		return mangled;
	if (cxx_name_build(&namer->index->tree, unit_root(unit), entry, buffer))
		return buffer;
	return entry_text(entry, DW_AT_name);
}

/* The length of a symbol without a suffix such as .cold or .isra.0. Rust's names have dots too. */
static size_t stem_size(const char *symbol)
{
	return strchr(symbol, '$') ? strlen(symbol) : strcspn(symbol, ".");
}

/* A symbol as people read it, without its suffix. */
static const char *readable(const char *symbol, char buffer[MAX_NAME_SIZE])
{
	size_t size = MIN_OF(stem_size(symbol), MAX_MANGLED_SIZE - 1);
	char stem[MAX_MANGLED_SIZE];

	memcpy(stem, symbol, size);
	stem[size] = '\0';
	if (demangle(stem, buffer) != buffer) {
		size = MIN_OF(size, MAX_NAME_SIZE - 1);
		memcpy(buffer, stem, size);
		buffer[size] = '\0';
	}
	return buffer;
}

static bool has_stem(const char *symbol, const char *stem)
{
	size_t size = strlen(stem);

	return !strncmp(symbol, stem, size) && (!symbol[size] || symbol[size] == '.');
}

/* Texts are compared too, because one constructor has several symbols that read alike. */
static bool is_named(struct function_namer *namer, struct function *function, const char *symbol)
{
	char built[MAX_NAME_SIZE], left[MAX_NAME_SIZE], right[MAX_NAME_SIZE];
	const char *own = entry_mangled_name(&function->entry);

	if (!own)
		own = is_mangled(symbol) ? own_name(namer, function->unit, &function->entry, built)
					 : entry_text(&function->entry, DW_AT_name);
	if (!own)
		return false;
	if (has_stem(symbol, own))
		return true;
	return is_mangled(symbol) && !strcmp(readable(symbol, left), demangle(own, right));
}

static int find_candidates(struct dwarf_index *index, u64 address, struct candidates *candidates,
			   const struct range *place)
{
	struct unit *unit;
	int status = dwarf_index_unit(index, place, &unit);
	const struct range *range = NULL, *first = NULL;

	while (!status && candidates->count < MAX_CANDIDATES &&
	       (range = ranges_next(&unit->functions, address, range))) {
		struct function *function = &candidates->items[candidates->count];

		/* One that starts earlier only lies around the innermost. */
		first = first ?: range;
		if (range->start != first->start)
			break;
		*function = (struct function){ .unit = unit };
		candidates->count += unit_entry(unit, range, &function->entry);
	}
	return status;
}

/* Every unit that uses an inline function may describe its one copy. That is no rivalry. */
static bool has_rivals(struct candidates *candidates)
{
	Dwarf_Die *first = &candidates->items[0].entry;

	for (size_t i = 1; i < candidates->count; i++) {
		Dwarf_Die *other = &candidates->items[i].entry;

		if (candidates->items[i].unit == candidates->items[0].unit ||
		    entry_number(first, DW_AT_decl_line, 0) !=
			    entry_number(other, DW_AT_decl_line, 0) ||
		    strcmp(entry_text(first, DW_AT_name) ?: "",
			   entry_text(other, DW_AT_name) ?: "") != 0)
			return true;
	}
	return false;
}

/* Whether a demangled name may be that of a function of which only the last part is known. */
static bool may_be_named(const char *text, const char *bare)
{
	size_t size = strcspn(bare, "<");

	for (const char *at = text; size && (at = memmem(at, strlen(at), bare, size)); at++)
		if ((at == text || at[-1] == ':' || at[-1] == ' ') && strchr("(<[", at[size]))
			return true;
	return false;
}

struct survey {
	bool differ; /* the symbols at the address do not all read alike */
	const struct symbol *exact, *likely;
	bool is_uncertain; /* several are likely, or some were not read */
};

static struct survey survey_aliases(struct function_namer *namer, struct function *function,
				    const struct symbol *symbol, const char *name)
{
	char alias[MAX_MANGLED_SIZE], first[MAX_NAME_SIZE], text[MAX_NAME_SIZE];
	char likely[MAX_NAME_SIZE];
	const char *bare = entry_text(&function->entry, DW_AT_name);
	struct survey survey = { 0 };
	const struct symbol *aliases;
	size_t count = symtab_aliases(namer->symbols, symbol, &aliases);

	survey.differ = survey.is_uncertain = count >= MAX_ALIASES;
	readable(name, first);
	for (size_t i = 0; i < count && !work_step(&namer->index->work); i++) {
		if (!symtab_name(namer->symbols, &aliases[i], alias))
			continue;
		survey.differ |= strcmp(first, readable(alias, text)) != 0;
		if (!function->entry.addr || survey.exact)
			continue;
		if (is_named(namer, function, alias)) {
			survey.exact = &aliases[i];
		} else if (bare && is_mangled(alias) && may_be_named(text, bare)) {
			survey.is_uncertain |= survey.likely && strcmp(likely, text) != 0;
			survey.likely = &aliases[i];
			memcpy(likely, text, strlen(text) + 1);
		}
	}
	return survey;
}

static int use_own_name(struct function_namer *namer, struct function *function, char *name)
{
	function->name = function->entry.addr
				 ? own_name(namer, function->unit, &function->entry, name)
				 : NULL;
	return namer->index->tree.status;
}

/*
 * gcc folds only static functions into aliases, and leaves each an entry that has no code. After
 * LTO that entry may be in any unit, so there any local symbol is suspect.
 */
static bool may_be_folded_by_gcc(struct entry_tree *tree, struct unit *unit, const char *symbol)
{
	const char *producer = entry_text(unit_root(unit), DW_AT_producer);

	if (producer && strstr(producer, "GIMPLE"))
		return true;
	entry_for_each_child(child, tree, unit_root(unit))
	{
		const char *name;

		if (dwarf_tag(&child) != DW_TAG_subprogram ||
		    dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		name = entry_text(&child, DW_AT_name);
		if (name && has_stem(symbol, name))
			return true;
	}
	return false;
}

/*
 * The symbol names none of the functions that DWARF has here. It is kept if it is only an alias, as
 * `malloc` is of `__libc_malloc`. If it may be another function's, DWARF decides.
 */
static int reconcile(struct function_namer *namer, u64 address, const struct symbol *symbol,
		     char *name, bool rivals, struct function *function)
{
	struct survey survey = survey_aliases(namer, function, symbol, name);
	struct dwarf_index *index = namer->index;
	bool folded;
	int status;

	if (!survey.differ && !rivals)
		return 0;
	/* C++ has hardly any aliases that read differently, other than folded functions. */
	folded = function->entry.addr &&
		 (is_mangled(name) || (symbol->rank != RANK_GLOBAL &&
				       may_be_folded_by_gcc(&index->tree, function->unit, name)));
	status = folded ? 0 : dwarf_index_is_folded(index, function->unit, address, &folded);
	if (status || !folded)
		return status;
	if (!function->entry.addr) {
		/* There are only lines, and no way to tell whose. */
		function->unit = NULL;
		return 0;
	}
	if (!survey.exact && !survey.is_uncertain && !rivals)
		survey.exact = survey.likely;
	if (survey.exact && symtab_name(namer->symbols, survey.exact, name))
		return 0;
	return use_own_name(namer, function, name);
}

int function_find(struct function_namer *namer, u64 address, const struct symbol *symbol,
		  char name[MAX_MANGLED_SIZE], struct function *function)
{
	struct dwarf_index *index = namer->index;
	const struct range *place = ranges_next(&index->unit_ranges, address, NULL);
	const struct symbol *aliases;
	struct candidates candidates;
	bool is_alone = !symbol || symtab_aliases(namer->symbols, symbol, &aliases) <= 1;
	int status = 0;

	candidates.count = 0;
	*function = (struct function){ .name = symbol ? name : NULL };
	if (!place)
		return 0;
	status = dwarf_index_unit(index, place, &function->unit);
	for (size_t tried = 0; place && !status && (symbol || !candidates.count);) {
		status = find_candidates(index, address, &candidates, place);
		place = ranges_next(&index->unit_ranges, address, place);
		/* The usual case, which needs no comparison. */
		if (is_alone && !place && candidates.count <= 1)
			break;
		for (; symbol && tried < candidates.count; tried++) {
			if (!is_named(namer, &candidates.items[tried], name))
				continue;
			*function = candidates.items[tried];
			function->name = name;
			return status;
		}
	}
	if (status)
		return status;
	if (candidates.count) {
		function->unit = candidates.items[0].unit;
		function->entry = candidates.items[0].entry;
	}
	if (!symbol)
		return use_own_name(namer, function, name);
	if (is_alone && !has_rivals(&candidates))
		return 0;
	return reconcile(namer, address, symbol, name, has_rivals(&candidates), function);
}

/* A built name can differ from the mangled one in details that DWARF does not keep. */
static int name_by_copy(struct function_namer *namer, struct unit *unit, Dwarf_Die *declaration,
			char buffer[MAX_MANGLED_SIZE], const char **name)
{
	const struct symbol *symbol = NULL;
	struct function function;
	const struct range *copy;
	int status = dwarf_index_copy(namer->index, unit, declaration, &copy);

	if (!status && copy && namer->symbols)
		symbol = symtab_find_whole(namer->symbols, copy->start, buffer);
	if (!symbol || symbol->start != copy->start)
		return status;
	status = function_find(namer, copy->start, symbol, buffer, &function);
	if (status || function.name != buffer || !function.entry.addr ||
	    entry_declaration(&function.entry).addr != declaration->addr)
		return status;
	if (is_mangled(buffer) || is_named(namer, &function, buffer)) {
		buffer[stem_size(buffer)] = '\0';
		*name = buffer;
	}
	return 0;
}

int function_name_inlined(struct function_namer *namer, struct unit *unit, Dwarf_Die *call,
			  const char **name)
{
	char built[MAX_NAME_SIZE], symbol[MAX_MANGLED_SIZE];
	Dwarf_Die declaration = entry_declaration(call);
	struct map_entry *known;
	int status;

	*name = map_get(&namer->names, (uintptr_t)declaration.addr);
	if (*name)
		return 0;
	*name = own_name(namer, unit, call, built);
	status = namer->index->tree.status;
	if (*name != built)
		return status;
	status = status ?: name_by_copy(namer, unit, &declaration, symbol, name);
	*name = status ? NULL : arena_strdup(&namer->text, *name);
	known = *name ? map_insert(&namer->names, (uintptr_t)declaration.addr) : NULL;
	if (!known)
		return status ?: -ENOMEM;
	known->pointer = (void *)*name;
	return 0;
}

void function_namer_free(struct function_namer *namer)
{
	map_free(&namer->names);
	arena_free(&namer->text);
}
