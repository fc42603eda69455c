#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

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
	return scheme(name, DMGL_PARAMS | DMGL_ANSI, emit, output) && output->size;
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
	/* Rust's older names are valid C++ too. */
	if (!run(rust_demangle_callback, bare, &output) &&
	    !run(cplus_demangle_v3_callback, bare, &output))
		return name;
	snprintf(buffer + output.size, MAX_NAME_SIZE - output.size, "%s", name + size);
	return buffer;
}
