#include "symbols/symtab.h"

#include <string.h>

#include "base/search.h"
#include "base/sort.h"
#include "binaries/file.h"

/* How many symbols may lie between an address and the start of the one that covers it. */
#define MAX_NESTED 256
#define USUAL_NAME_SIZE 256

int symtab_add(struct symtab *table, u64 start, u64 size, enum symbol_rank rank, const char *name,
	       size_t name_size)
{
	struct symbol symbol = { .start = start,
				 .size = MIN_OF(size, MAX_SYMBOL_SIZE),
				 .rank = rank,
				 .name = (u32)table->names.count };

	name_size = MIN_OF(name_size, MAX_NAME_SIZE - 1);
	if (table->symbols.count >= MAX_SYMBOLS || table->names.count > INT32_MAX)
		return FILE_TOO_LARGE;
	if (vec_reserve(&table->names, name_size + 1) || vec_push(&table->symbols, symbol))
		return -ENOMEM;
	memcpy(table->names.items + symbol.name, name, name_size);
	table->names.items[symbol.name + name_size] = '\0';
	table->names.count += name_size + 1;
	return 0;
}

/* The best candidates come last, where a search backwards meets them first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->rank != b->rank)
		return COMPARE(b->rank, a->rank);
	return COMPARE(b->name, a->name);
}

static void *shrink(void *items, size_t *capacity, size_t count, size_t item_size)
{
	void *smaller = count ? realloc(items, count * item_size) : NULL;

	if (!smaller)
		return items;
	*capacity = count;
	return smaller;
}

static bool is_sorted(const struct symtab *table)
{
	for (size_t i = 1; i < table->symbols.count; i++)
		if (compare_symbols(&table->symbols.items[i - 1], &table->symbols.items[i]) > 0)
			return false;
	return true;
}

void symtab_sort(struct symtab *table)
{
	if (!is_sorted(table))
		vec_sort_first_by(&table->symbols, start, compare_symbols);
	table->symbols.items = shrink(table->symbols.items, &table->symbols.capacity,
				      table->symbols.count, sizeof(struct symbol));
	table->names.items =
		shrink(table->names.items, &table->names.capacity, table->names.count, 1);
}

int symtab_leave_file(struct symtab *table)
{
	if (!table->file_size)
		return 0;
	if (vec_reserve(&table->names, table->file_size))
		return -ENOMEM;
	if (!file_read(table->fd, table->names.items, table->file_size, table->file_offset))
		return FILE_DAMAGED;
	table->names.count = table->file_size;
	table->fd = -1;
	return 0;
}

static bool read_name_from_file(const struct symtab *table, u32 at, size_t limit, char *name)
{
	size_t size = MIN_OF(table->file_size - at, limit);

	if (table->fd < 0)
		memcpy(name, table->names.items + at, size);
	else if (!file_read(table->fd, name, size, table->file_offset + at))
		return false;
	name[size] = '\0';
	return true;
}

static bool read_name(const struct symtab *table, const struct symbol *symbol, char *name)
{
	if (!table->file_size) {
		const char *stored = table->names.items + symbol->name;

		memcpy(name, stored, strlen(stored) + 1);
		return *name;
	}
	if (symbol->name >= table->file_size ||
	    !read_name_from_file(table, symbol->name, USUAL_NAME_SIZE, name))
		return false;
	if (strlen(name) == USUAL_NAME_SIZE &&
	    !read_name_from_file(table, symbol->name, MAX_NAME_SIZE - 1, name))
		return false;
	return *name;
}

/* "name@@V" is the current version of a function, and "name@V" one that is kept for old callers. */
static bool cut_version(char *name)
{
	char *version = strchr(name, '@');

	if (!version || version == name)
		return false;
	*version = '\0';
	return version[1] != '@';
}

struct alias {
	const struct symbol *symbol;
	bool obsolete;
	char name[MAX_NAME_SIZE];
};

/* Prefers read to __read, free to cfree, and open to open64. */
static bool alias_is_better(const struct alias *a, const struct alias *b)
{
	int order = COMPARE(a->symbol->rank, b->symbol->rank);

	if (!order)
		order = COMPARE(a->obsolete, b->obsolete);
	if (!order)
		order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	/* A stub is named after one of these: memcmp rather than its weak alias, bcmp. */
	if (!order && a->symbol->rank == RANK_INDIRECT)
		order = COMPARE(a->symbol->weak, b->symbol->weak);
	if (!order)
		order = COMPARE(strlen(a->name), strlen(b->name));
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

static size_t count_up_to(const struct symtab *table, u64 address)
{
	return search_first_not(i, 0, table->symbols.count,
				table->symbols.items[i].start <= address);
}

/* The best of the aliases seen so far, and room to read the next one. */
struct choice {
	struct alias aliases[2], *best;
};

static void consider(const struct symtab *table, const struct symbol *symbol, struct choice *choice)
{
	struct alias *next = &choice->aliases[choice->best == choice->aliases];

	if (!read_name(table, symbol, next->name))
		return;
	next->symbol = symbol;
	next->obsolete = table->file_size && cut_version(next->name);
	if (!choice->best || alias_is_better(next, choice->best))
		choice->best = next;
}

static const struct symbol *take_best(const struct choice *choice, char *name)
{
	if (!choice->best)
		return NULL;
	memcpy(name, choice->best->name, strlen(choice->best->name) + 1);
	return choice->best->symbol;
}

const struct symbol *symtab_find(const struct symtab *table, u64 address, char name[MAX_NAME_SIZE])
{
	size_t end = count_up_to(table, address), read = 0;
	struct choice choice;

	choice.best = NULL;
	for (size_t i = end; i && end - i < MAX_NESTED && read < MAX_ALIASES; i--) {
		const struct symbol *symbol = &table->symbols.items[i - 1];

		if (choice.best && symbol->start != choice.best->symbol->start)
			break;
		if (address - symbol->start >= symbol->size)
			continue;
		read++;
		consider(table, symbol, &choice);
	}
	return take_best(&choice, name);
}

bool symtab_name(const struct symtab *table, const struct symbol *symbol,
		 char name[MAX_MANGLED_SIZE])
{
	if (!read_name(table, symbol, name))
		return false;
	if (!table->file_size)
		return true;
	if (strlen(name) == MAX_NAME_SIZE - 1 &&
	    !read_name_from_file(table, symbol->name, MAX_MANGLED_SIZE - 1, name))
		return false;
	cut_version(name);
	return true;
}

const struct symbol *symtab_find_whole(const struct symtab *table, u64 address,
				       char name[MAX_MANGLED_SIZE])
{
	const struct symbol *symbol = symtab_find(table, address, name);

	if (symbol && strlen(name) == MAX_NAME_SIZE - 1 && !symtab_name(table, symbol, name))
		return NULL;
	return symbol;
}

u64 symtab_next_start(const struct symtab *table, u64 address)
{
	size_t next = count_up_to(table, address);

	return next < table->symbols.count ? table->symbols.items[next].start : UINT64_MAX;
}

const struct symbol *symtab_find_start(const struct symtab *table, u64 address,
				       enum symbol_rank rank, char name[MAX_NAME_SIZE])
{
	size_t end = count_up_to(table, address);
	struct choice choice;

	choice.best = NULL;
	for (size_t i = end; i && end - i < MAX_ALIASES; i--) {
		const struct symbol *symbol = &table->symbols.items[i - 1];

		if (symbol->start != address)
			break;
		if (symbol->rank == rank)
			consider(table, symbol, &choice);
	}
	return take_best(&choice, name);
}

size_t symtab_aliases(const struct symtab *table, const struct symbol *symbol,
		      const struct symbol **first)
{
	const struct symbol *items = table->symbols.items;
	size_t end = count_up_to(table, symbol->start), start = end;

	while (start && end - start < MAX_ALIASES && items[start - 1].start == symbol->start)
		start--;
	*first = items + start;
	return end - start;
}

size_t symtab_memory(const struct symtab *table)
{
	return table->symbols.capacity * sizeof(struct symbol) + table->names.capacity;
}

void symtab_free(struct symtab *table)
{
	vec_free(&table->symbols);
	vec_free(&table->names);
	*table = (struct symtab){ 0 };
}
