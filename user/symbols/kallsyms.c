#include "symbols/kallsyms.h"

#include <string.h>

#define MAX_LINE 1024
#define PAGE_MASK UINT64_C(4095)
#define MAX_FUNCTION_SIZE (256 << 10)
/* _text follows the per-CPU variables, which are a few hundred. */
#define MAX_LINES_BEFORE_TEXT 8192

struct line {
	char text[MAX_LINE];
	u64 address;
	char type;
	const char *name; /* followed by a tab and its owner, if it has one */
};

static bool next_line(FILE *file, struct line *line)
{
	while (fgets_unlocked(line->text, sizeof(line->text), file)) {
		char *end;

		line->address = strtoull(line->text, &end, 16);
		if (end == line->text || end[0] != ' ' || !end[1] || end[2] != ' ')
			continue;
		end[3 + strcspn(end + 3, "\r\n")] = '\0';
		line->type = end[1];
		line->name = end + 3;
		return true;
	}
	return false;
}

static void note_start(struct kallsyms *symbols, const struct line *line)
{
	if (!strcmp(line->name, "_text"))
		symbols->text = line->address;
	else if (!strcmp(line->name, "_stext"))
		symbols->stext = line->address;
}

void kallsyms_read_start(struct kallsyms *symbols, FILE *file)
{
	struct line line;

	for (int i = 0; i < MAX_LINES_BEFORE_TEXT && !(symbols->text && symbols->stext) &&
			next_line(file, &line);
	     i++)
		note_start(symbols, &line);
}

static bool ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);

	return size >= suffix_size && !strcmp(text + size - suffix_size, suffix);
}

bool kallsyms_is_marker(const char *name)
{
	if (*name != '_')
		return *name == '$';
	return !strncmp(name, "__pfx_", strlen("__pfx_")) || ends_with(name, "text_start") ||
	       ends_with(name, "text_end") || !strcmp(name, "_text") || !strcmp(name, "_stext") ||
	       !strcmp(name, "_etext") || !strcmp(name, "_sinittext") ||
	       !strcmp(name, "_einittext");
}

static const char *owner_of(const struct symtab *table, const struct symbol *symbol)
{
	return strchrnul(table->names.items + symbol->name, '\t');
}

static u64 size_before(const struct symtab *table, const struct symbol *symbol,
		       const struct symbol *next)
{
	u64 to_page_end = (~symbol->start & PAGE_MASK) + 1;
	u64 gap = next ? next->start - symbol->start : UINT64_MAX;

	/* What lies between two owners may have been a third's. */
	if (gap > MAX_FUNCTION_SIZE || strcmp(owner_of(table, symbol), owner_of(table, next)) != 0)
		return MIN_OF(gap, to_page_end);
	return gap;
}

/* Works out the sizes, then drops the symbols that were only bounds. */
static void set_sizes(struct symtab *table)
{
	struct symbol *symbols = table->symbols.items, *next = NULL;
	size_t count = table->symbols.count, kept = 0;

	for (size_t i = count; i--;) {
		if (i + 1 < count && symbols[i + 1].start != symbols[i].start)
			next = &symbols[i + 1];
		symbols[i].size = size_before(table, &symbols[i], next);
	}
	for (size_t i = 0; i < count; i++)
		if (symbols[i].rank != RANK_LABEL)
			symbols[kept++] = symbols[i];
	table->symbols.count = kept;
}

int kallsyms_read(struct kallsyms *symbols, FILE *file)
{
	u64 last_function = 0;
	struct line line;
	int status = 0;

	while (!status && next_line(file, &line)) {
		const char *owner = strchrnul(line.name, '\t');
		bool function = strchr("tTwW", line.type) && !kallsyms_is_marker(line.name);
		const char *kept = function ? line.name : owner;

		if (!line.address || line.type == 'a' || line.type == 'A')
			continue;
		note_start(symbols, &line);
		if (line.address == last_function)
			continue;
		if (function)
			last_function = line.address;
		status = symtab_add(&symbols->table, line.address, 0,
				    function ? RANK_GLOBAL : RANK_LABEL, kept, strlen(kept));
	}
	if (status) {
		kallsyms_free(symbols);
		return status;
	}
	symtab_sort(&symbols->table);
	set_sizes(&symbols->table);
	symtab_sort(&symbols->table);
	return 0;
}

const char *kallsyms_find(const struct kallsyms *symbols, u64 address, char name[MAX_NAME_SIZE])
{
	const struct symbol *symbol = symtab_find(&symbols->table, address, name);
	const char *owner;

	if (!symbol)
		return NULL;
	*strchrnul(name, '\t') = '\0';
	owner = owner_of(&symbols->table, symbol);
	return owner + (*owner == '\t');
}

void kallsyms_free(struct kallsyms *symbols)
{
	symtab_free(&symbols->table);
	*symbols = (struct kallsyms){ 0 };
}
