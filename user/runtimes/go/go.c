#include "runtimes/go/go.h"

#include <string.h>

#include "runtimes/go/module.h"
#include "runtimes/go/pclntab.h"
#include "runtimes/go/rules.h"

_Static_assert(sizeof(struct go_table_place) <= LAYOUT_WORDS * sizeof(u64),
	       "the layout is the table's place");

struct go_names {
	struct gopclntab *table;
	bool names_only;
};

static int go_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct go_table_place place;
	int status = go_find_table(elf, fd, &place);

	if (status)
		return status;
	layout->readable = true;
	memcpy(layout->words, &place, sizeof(place));
	return 0;
}

static void go_free(void *state)
{
	gopclntab_free(((struct go_names *)state)->table);
	free(state);
}

static int go_attach(const struct runtime_subject *subject, void **state)
{
	struct go_names *names = calloc(1, sizeof(*names));
	struct go_table_place place;
	int status;

	if (!names)
		return -ENOMEM;
	names->names_only = subject->names_only;
	memcpy(&place, subject->layout->words, sizeof(place));
	status = gopclntab_open_at(subject->elf, subject->fd, &place, &names->table);
	if (status)
		go_free(names);
	else
		*state = names;
	return status;
}

static int go_describe(void *state, u64 address, struct arena *arena, struct source_lines *lines)
{
	struct go_names *names = state;

	return gopclntab_lines(names->table, address, names->names_only, arena, lines);
}

static struct runtime_usage go_usage(UNUSED const void *state)
{
	return (struct runtime_usage){ .memory = GOPCLNTAB_MEMORY };
}

const struct runtime_kind go_runtime = {
	.name = "go",
	.scope = RUNTIME_IN_BINARY,
	.detect = go_detect,
	.add_rules = go_add_functions,
	.function_alignment = 32,
	.attach = go_attach,
	.describe = go_describe,
	.usage = go_usage,
	.free = go_free,
};
