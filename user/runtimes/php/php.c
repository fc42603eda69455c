#include "runtimes/php/php.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bpf/runtimes/php/types.h"
#include "runtimes/loop.h"
#include "runtimes/named_code.h"
#include "unwind/cpus.h"
#include "unwind/rows.h"

#define LOOP_FUNCTION "execute_ex"
#define VERSION_PREFIX "X-Powered-By: PHP/"
#define MAX_VERSION_SIZE 64 /* some distributions add their own to it */
#define RULE_PROBES 8
#define MAX_LOOP_FRAME (1 << 20)
#define EARLY_JIT_PADDING 16

_Static_assert(sizeof(struct php_layout) <= LAYOUT_WORDS * sizeof(u64), "raise LAYOUT_WORDS");

static const struct version {
	const char *prefix;
	u16 globals_frame;
	u16 function_op_count, function_ops, function_file, function_start_line;
	u16 generator_frame, generator_delegate, generator_placeholder;
} versions[] = {
	{ "7.4.", 488, 60, 64, 136, 144, 64, 160, 200 },
	{ "8.0.", 488, 68, 72, 144, 152, 56, 152, 192 },
	{ "8.1.", 488, 68, 72, 144, 152, 56, 152, 184 },
	{ "8.2.", 488, 80, 88, 152, 160, 56, 152, 184 },
	{ "8.3.", 488, 76, 80, 144, 152, 56, 152, 184 },
	{ "8.4.", 488, 96, 104, 168, 176, 56, 152, 184 },
	{ "8.5.", 512, 96, 104, 168, 176, 56, 152, 184 },
};

/* Structures may change until the first candidate for a series' first release. */
static bool is_settled(const char *patch)
{
	return strncmp(patch, "0-dev", 5) != 0 && strncmp(patch, "0alpha", 6) != 0 &&
	       strncmp(patch, "0beta", 5) != 0;
}

static bool find_offsets(const char *text, struct php_layout *php)
{
	for (const struct version *version = versions; version < versions + ARRAY_SIZE(versions);
	     version++) {
		size_t length = strlen(version->prefix);

		if (strncmp(text, version->prefix, length) != 0)
			continue;
		php->globals_frame = version->globals_frame;
		php->function_op_count = version->function_op_count;
		php->function_ops = version->function_ops;
		php->function_file = version->function_file;
		php->function_start_line = version->function_start_line;
		php->generator_frame = version->generator_frame;
		php->generator_delegate = version->generator_delegate;
		php->generator_placeholder = version->generator_placeholder;
		return is_settled(text + length);
	}
	return false;
}

static int php_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct symbol_finder finder = symbol_finder_new(elf, fd);
	char header[sizeof(VERSION_PREFIX) + MAX_VERSION_SIZE] = "";
	const char *version = header + strlen(VERSION_PREFIX);
	struct php_layout php = { 0 };
	GElf_Sym globals;
	int status;

	if (!symbol_finder_find(&finder, LOOP_FUNCTION, NULL) ||
	    !symbol_finder_find(&finder, "zend_execute", NULL))
		return -ENOENT;
	status = symbol_finder_search(&finder, VERSION_PREFIX, NULL, header, sizeof(header));
	if (status)
		return status;
	snprintf(layout->version, sizeof(layout->version), "%.14s%s", version,
		 symbol_finder_find(&finder, "executor_globals_id", NULL) ? " thread-safe" : "");
	if (gelf_getclass(elf) != ELFCLASS64 || !find_offsets(version, &php) ||
	    !symbol_finder_find(&finder, "executor_globals", &globals) ||
	    !symbol_finder_variable(&finder, "executor_globals", &php.globals))
		return 0;
	php.globals_size = (u32)globals.st_size;
	status = loop_code_find(&finder, LOOP_FUNCTION, &php.loop);
	memcpy(layout->words, &php, sizeof(php));
	layout->readable = true;
	return status;
}

static bool php_is_anchor(const struct runtime_layout *layout, u64 offset)
{
	struct php_layout php;

	memcpy(&php, layout->words, sizeof(php));
	return loop_code_holds(&php.loop, offset);
}

/* The rule for the body of the loop. */
static struct unwind_rule loop_rule(const struct loop_code *loop, const struct unwind_table *table)
{
	u64 start = loop->parts[0].start, step = loop->parts[0].size / (RULE_PROBES + 1);
	struct unwind_rule best = { 0 };

	/* Only the few instructions that enter and leave it have others, with smaller frames. */
	for (u64 i = 1; step && i <= RULE_PROBES; i++) {
		struct unwind_rule rule = unwind_table_rule(table, start + i * step);

		if (rule.kind == RULE_OFFSET && rule.cfa_offset > best.cfa_offset)
			best = rule;
	}
	return best;
}

/*
 * The JIT's code runs in the loop's own frame. On arm64 it pushes more, but leaves the frame
 * pointer alone. On x86-64 it uses room that the loop has set aside, except in the first releases
 * of 8.0.
 */
static void php_generated_rules(const struct runtime_layout *layout,
				const struct unwind_table *table, struct generated_rules *rules)
{
	const struct unwind_cpu *cpu = unwind_cpu_native();
	struct unwind_rule rule;
	struct php_layout php;

	memcpy(&php, layout->words, sizeof(php));
	rule = loop_rule(&php.loop, table);
	if (cpu->elf_machine == EM_AARCH64) {
		rule.cfa_register = cpu->frame_pointer_rule.cfa_register;
		rule.cfa_offset = -rule.fp_offset;
	} else if (rule.cfa_offset < MAX_LOOP_FRAME) {
		rules->items[1] = rule;
		rules->items[1].cfa_offset += EARLY_JIT_PADDING;
	}
	rules->items[0] = rule;
}

static int php_describe_code(const void *code, size_t size, u32 position, struct arena *arena,
			     struct source_lines *lines)
{
	const char *pieces[3] = { "", "", "" };
	struct code_names names;
	int status = code_names_read(code, size, ENCODING_UNKNOWN, arena, &names);

	if (status)
		return status;
	if (names.kind == PHP_CODE_FUNCTION && *names.name) {
		pieces[0] = names.scope;
		pieces[1] = *names.scope ? "::" : "";
		pieces[2] = names.name;
	} else if (names.kind == PHP_CODE_MAIN) {
		pieces[0] = "{main}";
	} else if (names.kind == PHP_CODE_INCLUDE) {
		pieces[0] = *names.file ? "{include:" : "{include";
		pieces[1] = basename(names.file);
		pieces[2] = "}";
	} else if (names.kind == PHP_CODE_EVAL) {
		pieces[0] = "{eval}";
	} else {
		return -EBADMSG;
	}
	return code_names_describe(&names, pieces, position, arena, lines);
}

const struct runtime_kind php_runtime = {
	.name = "php",
	.otlp_frame_type = "php",
	.scope = RUNTIME_IN_KERNEL,
	.detect = php_detect,
	.describe_code = php_describe_code,
	.is_anchor = php_is_anchor,
	.keeps_root = true,
	.generated_rules = php_generated_rules,
	.generated_is_shared = true,
	.generated_is_loop = true,
};
