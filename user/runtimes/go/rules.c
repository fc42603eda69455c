#include "runtimes/go/rules.h"

#include <string.h>

#include "runtimes/go/pclntab.h"
#include "unwind/go_code.h"

/* For all functions together, since a damaged table can give each one the same long list. */
#define MAX_STEPS UNWIND_MAX_ROWS

struct go_compiler {
	const struct image *image;
	struct table_builder *builder;
	struct gopclntab *table;
	struct go_notes notes;
	VEC(struct go_span) spans; /* of the function at hand */
	u32 steps;
};

/* A program's first instructions, which jump on to rt0_go: _rt0_ARCH_linux and _rt0_ARCH. */
static bool is_entry(const struct go_compiler *go, const char *name)
{
	static const char prefix[] = "_rt0_";
	const char *arch = go->builder->cpu->go_name;

	if (strncmp(name, prefix, strlen(prefix)) != 0 ||
	    strncmp(name + strlen(prefix), arch, strlen(arch)) != 0)
		return false;
	name += strlen(prefix) + strlen(arch);
	return !*name || !strcmp(name, "_linux");
}

static enum go_role role_of(struct go_compiler *go, const struct go_function *function)
{
	static const struct {
		const char *name;
		enum go_role role;
	} roles[] = {
		{ "goexit", GO_ROLE_ROOT },
		{ "mstart", GO_ROLE_ROOT },
		{ "rt0_go", GO_ROLE_ROOT },
		{ "sigtramp", GO_ROLE_SIGTRAMP },
		{ "sigreturn", GO_ROLE_SIGRETURN },
		{ "sigreturn__sigaction", GO_ROLE_SIGRETURN },
		{ "asyncPreempt", GO_ROLE_INJECTED },
		{ "sigpanic", GO_ROLE_INJECTED },
		{ "mcall", GO_ROLE_NEW_STACK },
		{ "clone", GO_ROLE_NEW_STACK },
		{ "systemstack", GO_ROLE_SYSTEMSTACK },
		{ "morestack", GO_ROLE_MORESTACK },
		{ "morestack_noctxt", GO_ROLE_MORESTACK },
		{ "asmcgocall", GO_ROLE_CALLS_C },
	};
	static const char package[] = "runtime.";
	char name[MAX_NAME_SIZE];

	if (!gopclntab_name(go->table, function, name))
		name[0] = '\0';
	if (is_entry(go, name))
		return GO_ROLE_ROOT;
	if (!strcmp(name, "crosscall2"))
		return GO_ROLE_FROM_C;
	if (!strncmp(name, package, strlen(package)))
		for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
			if (!strcmp(name + strlen(package), roles[i].name))
				return roles[i].role;
	return function->flags & GO_TOP_FRAME ? GO_ROLE_ROOT : GO_ROLE_NONE;
}

static void add_function(struct go_compiler *go, const struct go_function *function)
{
	struct go_steps steps = gopclntab_frame_sizes(go->table, function);
	struct go_code code = { .role = role_of(go, function) };

	if (!image_locate_code(go->image, function->start, function->end - function->start,
			       &code.start, &code.end))
		return;
	code.switches_stacks = function->flags & GO_WRITES_SP || code.role >= GO_ROLE_NEW_STACK;
	go->spans.count = 0;
	while (go_steps_next(&steps) && steps.start < function->end && go->steps++ < MAX_STEPS) {
		struct go_span span = {
			.start =
				(u32)MIN_OF(code.start + (steps.start - function->start), code.end),
			.end = (u32)MIN_OF(code.start + (steps.end - function->start), code.end),
			.frame_size = steps.value,
		};

		if (span.start < span.end && vec_push(&go->spans, span)) {
			go->builder->status = -ENOMEM;
			return;
		}
	}
	code.spans = go->spans.items;
	code.span_count = go->spans.count;
	go->builder->cpu->add_go_function(go->image, &code, &go->notes, go->builder);
}

bool go_add_functions(const struct image *image, struct table_builder *builder)
{
	struct go_compiler go = { .image = image, .builder = builder };
	struct go_function function;

	if (gopclntab_open(image->elf, image->fd, &go.table))
		return false;
	for (u32 i = 0; i < gopclntab_count(go.table) && !builder->status; i++)
		if (gopclntab_function(go.table, i, &function))
			add_function(&go, &function);
	vec_free(&go.spans);
	gopclntab_free(go.table);
	table_builder_end_layer(builder);
	return true;
}
