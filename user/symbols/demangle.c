#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI)
#define MAX_PARTS 100000
/* The C++ demangler's own limit, which bounds its stack. */
#define MAX_CXX_SIZE 1024
#define BASE_62 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct output {
	char *text;
	size_t size;
	jmp_buf full;
};

typedef int demangler(const char *name, int options, demangle_callbackref emit, void *context);

/* Back references let a short name expand exponentially, so a full buffer ends the work. */
static void emit(const char *text, size_t size, void *context)
{
	struct output *output = context;
	size_t room = MAX_NAME_SIZE - 1 - output->size, taken = MIN_OF(size, room);

	memcpy(output->text + output->size, text, taken);
	output->size += taken;
	output->text[output->size] = '\0';
	if (taken < size)
		longjmp(output->full, 1);
}

static bool run(demangler *scheme, const char *name, struct output *output)
{
	output->size = 0;
	if (setjmp(output->full))
		return true;
	return scheme(name, OPTIONS, emit, output) && output->size;
}

/* Counts down `budget` for each part of a C++ name, as often as it is referred to. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the name is long
static void count_parts(const struct demangle_component *part, int *budget)
{
	if (!part || --*budget < 0)
		return;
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
		break;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		count_parts(part->u.s_unary_num.sub, budget);
		break;
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		count_parts(part->u.s_extended_operator.name, budget);
		break;
	case DEMANGLE_COMPONENT_CTOR:
		count_parts(part->u.s_ctor.name, budget);
		break;
	case DEMANGLE_COMPONENT_DTOR:
		count_parts(part->u.s_dtor.name, budget);
		break;
	default:
		count_parts(part->u.s_binary.left, budget);
		count_parts(part->u.s_binary.right, budget);
	}
}

/* The demangler searches a pack's whole pattern before it writes anything. */
static bool has_endless_pack(const char *name)
{
	int budget = MAX_PARTS;
	void *memory = NULL;

	if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ"))
		return false;
	count_parts(cplus_demangle_v3_components(name, OPTIONS, &memory), &budget);
	free(memory);
	return budget < 0;
}

/* Rust's `for<'a, ...>` is a count in base 62, which is counted out even where nothing is written.
 */
static bool has_endless_binder(const char *name)
{
	for (const char *at = name; (at = strchr(at + 1, 'G'));) {
		size_t digits = strspn(at + 1, BASE_62);

		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 3 && at[1 + digits] == '_')
			return true;
	}
	return false;
}

const char *demangle(const char *name, char buffer[MAX_NAME_SIZE])
{
	struct output output = { .text = buffer };
	size_t size = strcspn(name, "@");
	char bare[MAX_NAME_SIZE];

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || size >= sizeof(bare))
		return name;
	memcpy(bare, name, size);
	bare[size] = '\0';
	if (name[1] == 'R' && has_endless_binder(bare))
		return name;
	/* Rust's older names are valid C++ too. */
	if (!run(rust_demangle_callback, bare, &output) &&
	    (size > MAX_CXX_SIZE || has_endless_pack(bare) ||
	     !run(cplus_demangle_v3_callback, bare, &output)))
		return name;
	snprintf(buffer + output.size, MAX_NAME_SIZE - output.size, "%s", name + size);
	return buffer;
}
