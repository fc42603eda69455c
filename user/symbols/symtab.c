#include "symbols/symtab.h"

#include <string.h>

#include "symbols/file.h"

/* How many symbols may lie between an address and the start of the one that covers it. */
#define MAX_NESTED 256
#define MAX_ALIASES 64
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
		vec_sort(&table->symbols, compare_symbols);
	table->symbols.items = shrink(table->symbols.items, &table->symbols.capacity,
				      table->symbols.count, sizeof(struct symbol));
	table->names.items =
		shrink(table->names.items, &table->names.capacity, table->names.count, 1);
}

static bool read_name_from_file(const struct symtab *table, u32 at, size_t limit, char *name)
{
	size_t size = MIN_OF(table->file_size - at, limit);

	if (!file_read(table->fd, name, size, table->file_offset + at))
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
	if (!order)
		order = COMPARE(strlen(a->name), strlen(b->name));
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

static size_t count_up_to(const struct symtab *table, u64 address)
{
	size_t low = 0, high = table->symbols.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->symbols.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct symbol *symtab_find(const struct symtab *table, u64 address, char name[MAX_NAME_SIZE])
{
	struct alias aliases[2], *best = NULL, *next = aliases;
	size_t end = count_up_to(table, address), read = 0;

	for (size_t i = end; i && end - i < MAX_NESTED && read < MAX_ALIASES; i--) {
		const struct symbol *symbol = &table->symbols.items[i - 1];

		if (best && symbol->start != best->symbol->start)
			break;
		if (address - symbol->start >= symbol->size)
			continue;
		read++;
		if (!read_name(table, symbol, next->name))
			continue;
		next->symbol = symbol;
		next->obsolete = table->file_size && cut_version(next->name);
		if (!best || alias_is_better(next, best)) {
			best = next;
			next = best == aliases ? aliases + 1 : aliases;
		}
	}
	if (!best)
		return NULL;
	memcpy(name, best->name, strlen(best->name) + 1);
	return best->symbol;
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
