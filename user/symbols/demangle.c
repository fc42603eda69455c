#include "symbols/demangle.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

#include "symbols/demangle_limits.h"

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI)

struct output {
	char *text;
	size_t size;
	bool is_rust;
	jmp_buf full;
};

static bool has_wide_character(const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (text[i] & 0x80)
			return true;
	return false;
}

/*
 * Back references let a short name expand exponentially, so a full buffer ends the work. The Rust
 * demangler holds memory while it emits text outside ASCII, so the jump waits for the next piece.
 */
static void emit(const char *text, size_t size, void *context)
{
	struct output *output = context;
	size_t room = MAX_NAME_SIZE - 1 - output->size, taken = MIN_OF(size, room);

	memcpy(output->text + output->size, text, taken);
	output->size += taken;
	output->text[output->size] = '\0';
	if (taken < size && !(output->is_rust && has_wide_character(text, size)))
		longjmp(output->full, 1);
}

static bool print_rust(const char *name, struct output *output)
{
	output->size = 0;
	output->is_rust = true;
	if (setjmp(output->full))
		return true;
	return rust_demangle_callback(name, OPTIONS, emit, output) && output->size;
}

static bool print_cxx(struct demangle_component *tree, struct output *output)
{
	output->size = 0;
	output->is_rust = false;
	if (setjmp(output->full))
		return true;
	return cplus_demangle_print_callback(OPTIONS, tree, emit, output) && output->size;
}

/* libiberty's own way from a name to text keeps the tree on the stack, and refuses long names. */
static bool demangle_cxx(const char *name, struct output *output)
{
	struct demangle_component *tree;
	void *memory = NULL;
	bool done;

	if (!cxx_name_is_safe(name))
		return false;
	tree = cplus_demangle_v3_components(name, OPTIONS, &memory);
	done = tree && cxx_tree_is_safe(name, tree) && print_cxx(tree, output);
	free(memory);
	return done;
}

/* Reads an escape such as $LT$ or $u4e2d$, and gives its length, or 0 if there is none. */
static size_t read_rust_escape(const char *text, ucs4_t *character)
{
	static const char names[][5] = { "$SP$", "$BP$", "$RF$", "$LT$",
					 "$GT$", "$LP$", "$RP$", "$C$" };
	static const char meanings[] = "@*&<>(),";
	size_t digits;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		*character = (ucs4_t)meanings[i];
		if (!strncmp(text, names[i], strlen(names[i])))
			return strlen(names[i]);
	}
	if (text[0] != '$' || text[1] != 'u')
		return 0;
	digits = strspn(text + 2, "0123456789abcdef");
	if (digits > 6 || text[2 + digits] != '$')
		return 0;
	*character = (ucs4_t)strtoul(text + 2, NULL, 16);
	/* Control characters stay escaped. */
	return *character < ' ' || (*character >= 0x7f && *character < 0xa0) ? 0 : digits + 3;
}

/*
 * In Rust's older scheme, libiberty stops decoding a part at its first character outside ASCII.
 * This decodes the rest in place; a character is always shorter than its escape.
 */
static void finish_legacy_rust(struct output *output)
{
	char *to = strchr(output->text, '$');

	if (!to)
		return;
	for (const char *from = to; *from;) {
		ucs4_t character = 0;
		size_t escape = *from == '$' ? read_rust_escape(from, &character) : 0;
		int size = escape ? u8_uctomb((u8 *)to, character, (int)escape) : 0;

		if (size > 0) {
			from += escape;
			to += size;
		} else if (from[0] == '.' && from[1] == '.') {
			from += 2;
			to = mempcpy(to, "::", 2);
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	output->size = (size_t)(to - output->text);
}

/* Rust's older names are valid C++ too, so Rust is tried first. */
static bool demangle_bare(const char *name, struct output *output)
{
	if (name[1] == 'R')
		return rust_name_is_safe(name) && print_rust(name, output);
	if (!print_rust(name, output))
		return demangle_cxx(name, output);
	finish_legacy_rust(output);
	return true;
}

const char *demangle(const char *name, char buffer[MAX_NAME_SIZE])
{
	struct output output = { .text = buffer };
	char bare[MAX_MANGLED_SIZE];
	size_t size;

	if (!is_mangled(name))
		return name;
	/* A suffix such as @plt is put back afterwards. */
	size = strcspn(name, "@");
	if (size >= sizeof(bare))
		return name;
	memcpy(bare, name, size);
	bare[size] = '\0';
	if (!demangle_bare(bare, &output))
		return name;
	snprintf(buffer + output.size, MAX_NAME_SIZE - output.size, "%s", name + size);
	return buffer;
}
