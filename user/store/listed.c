#include "store/listed.h"

#include <string.h>

#include "symbols/kallsyms.h"

struct listed {
	struct binary binary;
	enum address_rule rule;
	u64 bias;
	struct kallsyms symbols;
};

static int listed_find(struct binary *binary, const struct question *question, UNUSED size_t index,
		       struct source_lines *lines)
{
	const struct profile_mapping *mapping = question->mapping;
	const struct listed *listed = (struct listed *)binary;
	u64 address = question->address;

	if (listed->rule != ADDRESS_ABSOLUTE)
		address -= mapping->start;
	if (listed->rule == ADDRESS_FILE_OFFSET)
		address += mapping->offset;
	if (kallsyms_find(&listed->symbols, address + listed->bias, lines->buffer))
		source_lines_set(lines, lines->buffer);
	return 0;
}

static void listed_destroy(struct binary *binary)
{
	kallsyms_free(&((struct listed *)binary)->symbols);
}

static const struct binary_kind listed_kind = { .find = listed_find, .destroy = listed_destroy };

u64 binary_store_add_symbols(struct binary_store *store, const struct symbol_list *list)
{
	struct listed *listed =
		store_add(store, &listed_kind, sizeof(*listed), list->path, &list->build_id);
	int status = 0;

	if (!listed)
		return 0;
	listed->rule = list->rule;
	listed->bias = list->bias;
	for (size_t i = 0; i < list->count && !status; i++) {
		const struct listed_symbol *symbol = &list->symbols[i];

		status = symtab_add(&listed->symbols.table, symbol->start, symbol->size,
				    RANK_GLOBAL, symbol->name, strlen(symbol->name));
	}
	symtab_sort(&listed->symbols.table);
	return status == -ENOMEM ? 0 : listed->binary.id;
}

u64 binary_store_add_kallsyms(struct binary_store *store, const char *path, const char *text,
			      size_t size)
{
	struct listed *listed = store_add(store, &listed_kind, sizeof(*listed), path, NULL);
	FILE *file;
	int status;

	if (!listed || !size)
		return listed ? listed->binary.id : 0;
	file = fmemopen((void *)text, size, "r");
	if (!file)
		return 0;
	status = kallsyms_read(&listed->symbols, file);
	fclose(file);
	return status == -ENOMEM ? 0 : listed->binary.id;
}

u64 binary_store_add_ksymbol(struct binary_store *store, const struct ksymbol_event *ksymbol)
{
	struct binary_key key = { .type = KEY_KSYMBOL,
				  .numbers = { ksymbol->start, ksymbol->size } };
	struct listed_symbol symbol = { ksymbol->start, ksymbol->size, ksymbol->name };
	struct symbol_list list = { .path = ksymbol->name, .symbols = &symbol, .count = 1 };
	const struct binary *known = store_find(store, &key, ksymbol->name);

	if (known)
		return known->id;
	return store_index(store_get(store, binary_store_add_symbols(store, &list)), &key);
}

bool listed_has_ksymbol(struct binary_store *store, const char *name, u64 start, u64 size)
{
	struct binary_key key = { .type = KEY_KSYMBOL, .numbers = { start, size } };

	return store_find(store, &key, name);
}
