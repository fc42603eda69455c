#include "runtimes/perl/perl.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bpf/runtimes/perl/types.h"
#include "runtimes/loop.h"
#include "runtimes/named_code.h"

#define OLDEST_VERSION 32
#define NEWEST_VERSION 44

_Static_assert(sizeof(struct perl_layout) <= LAYOUT_WORDS * sizeof(u64), "raise LAYOUT_WORDS");

static const char *const loops[] = { "Perl_runops_standard", "Perl_runops_debug" };
static const char *const entries[] = { "Perl_call_sv", "Perl_eval_sv", "Perl_amagic_call" };

static bool read_byte(const struct symbol_finder *finder, const char *name, u8 *byte)
{
	GElf_Sym symbol;

	return symbol_finder_find(finder, name, &symbol) &&
	       symbol_finder_read(finder, symbol.st_value, byte, 1);
}

static bool find_variables(const struct symbol_finder *finder, u8 version, struct perl_layout *perl)
{
	perl->hash_extras = version >= 36 ? 32 : 0;
	if (symbol_finder_variable(finder, "PL_curcop", &perl->statement))
		return symbol_finder_variable(finder, "PL_curstackinfo", &perl->stack_info);
	perl->interpreter_place = version >= 34 ? 208 : 224;
	return symbol_finder_variable(finder, "PL_thr_key", &perl->key);
}

static int perl_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct symbol_finder finder = symbol_finder_new(elf, fd);
	struct perl_layout perl = { 0 };
	u8 revision, version, subversion;
	int status = 0;

	if (!symbol_finder_find(&finder, loops[0], NULL))
		return -ENOENT;
	if (!read_byte(&finder, "PL_revision", &revision) ||
	    !read_byte(&finder, "PL_version", &version) ||
	    !read_byte(&finder, "PL_subversion", &subversion))
		return 0;
	snprintf(layout->version, sizeof(layout->version), "%u.%u.%u", revision, version,
		 subversion);
	/* Odd versions are made during development, when structures change. */
	if (gelf_getclass(elf) != ELFCLASS64 || revision != 5 || version < OLDEST_VERSION ||
	    version > NEWEST_VERSION || version % 2 || !find_variables(&finder, version, &perl))
		return 0;
	perl.slab_slots = version >= 34 ? 40 : 0;
	for (size_t i = 0; i < ARRAY_SIZE(loops) && !status; i++)
		status = loop_code_find(&finder, loops[i], &perl.loops[i]);
	for (size_t i = 0; i < ARRAY_SIZE(entries) && !status; i++)
		status = loop_code_find(&finder, entries[i], &perl.entries[i]);
	memcpy(layout->words, &perl, sizeof(perl));
	layout->readable = true;
	return status;
}

static bool any_holds(const struct loop_code *functions, size_t count, u64 offset)
{
	for (size_t i = 0; i < count; i++)
		if (loop_code_holds(&functions[i], offset))
			return true;
	return false;
}

static bool perl_is_anchor(const struct runtime_layout *layout, u64 offset)
{
	struct perl_layout perl;

	memcpy(&perl, layout->words, sizeof(perl));
	return any_holds(perl.loops, ARRAY_SIZE(perl.loops), offset);
}

/*
 * When a sub that was called from C starts an eval, Perl goes on with that sub in a second loop, so
 * that it can catch exceptions. The function that does this has no symbol. But it is the only one,
 * apart from the entries, that starts a loop within two calls of another.
 */
static bool perl_continues_loop(const struct runtime_layout *layout,
				const u64 callers[RUNTIME_LOOP_CALLERS])
{
	struct perl_layout perl;

	memcpy(&perl, layout->words, sizeof(perl));
	return callers[0] != RUNTIME_ELSEWHERE &&
	       !any_holds(perl.entries, ARRAY_SIZE(perl.entries), callers[0]) &&
	       (perl_is_anchor(layout, callers[1]) || perl_is_anchor(layout, callers[2]));
}

static int perl_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
			      struct source_lines *lines)
{
	static const char *const nameless[] = {
		[PERL_CODE_MAIN] = "(main)",	 [PERL_CODE_REQUIRE] = "(require)",
		[PERL_CODE_EVAL] = "(eval)",	 [PERL_CODE_SORT] = "(sort)",
		[PERL_CODE_PATTERN] = "(regex)", [PERL_CODE_DEFER] = "(defer)",
	};
	const char *pieces[3] = { "", "", "" };
	struct code_names names;
	int status = code_names_read(code, size, ENCODING_LATIN_1, arena, &names);

	if (status)
		return status;
	if (names.kind == PERL_CODE_SUB && *names.name) {
		pieces[0] = names.scope;
		pieces[1] = *names.scope ? "::" : "";
		pieces[2] = names.name;
	} else if (names.kind == PERL_CODE_REQUIRE && *names.name) {
		pieces[0] = "(require ";
		pieces[1] = names.name;
		pieces[2] = ")";
	} else if (names.kind != PERL_CODE_SUB && names.kind < ARRAY_SIZE(nameless)) {
		pieces[0] = nameless[names.kind];
	} else {
		return -EBADMSG;
	}
	return code_names_describe(&names, pieces, position, arena, lines);
}

const struct runtime_kind perl_runtime = {
	.name = "perl",
	.otlp_frame_type = "perl",
	.scope = RUNTIME_IN_KERNEL,
	.detect = perl_detect,
	.describe_code = perl_describe_code,
	.is_anchor = perl_is_anchor,
	.keeps_root = true,
	.continues_loop = perl_continues_loop,
};
