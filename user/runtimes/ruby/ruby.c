#include "runtimes/ruby/ruby.h"

#include <errno.h>
#include <string.h>

#include "runtimes/loop.h"
#include "runtimes/ruby/code.h"
#include "runtimes/ruby/internals.h"
#include "runtimes/ruby/native.h"

_Static_assert(sizeof(struct ruby_layout) <= LAYOUT_WORDS * sizeof(u64), "raise LAYOUT_WORDS");

/* Reads an exported array of characters. Leaves `text` empty if there is none that fits. */
static void read_text(const struct symbol_finder *finder, const char *name, char *text, size_t room)
{
	GElf_Sym symbol;

	memset(text, 0, room);
	if (symbol_finder_find(finder, name, &symbol) && symbol.st_size < room &&
	    !symbol_finder_read(finder, symbol.st_value, text, symbol.st_size))
		*text = '\0';
}

static int ruby_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	struct symbol_finder finder = symbol_finder_new(elf, fd);
	const struct ruby_version *version;
	struct ruby_layout ruby;
	int ret;

	/* Only a function counts: a program that uses libruby may have copies of its variables. */
	if (!symbol_finder_find(&finder, "rb_iseq_eval_main", NULL))
		return -ENOENT;
	read_text(&finder, "ruby_version", layout->version, sizeof(layout->version));
	version = ruby_version_find(layout->version);
	if (!version || unwind_cpu_of_elf(elf) != unwind_cpu_native())
		return 0;
	ruby = version->layout;
	ret = ruby_find_internals(&finder, version, &ruby);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	memcpy(layout->words, &ruby, sizeof(ruby));
	layout->readable = true;
	return 0;
}

static bool ruby_is_anchor(const struct runtime_layout *layout, u64 offset)
{
	struct loop_code loop;

	memcpy(&loop, (const u8 *)layout->words + offsetof(struct ruby_layout, loop), sizeof(loop));
	return loop_code_holds(&loop, offset);
}

static void ruby_generated_rules(UNUSED const struct runtime_layout *layout,
				 UNUSED const struct unwind_table *table,
				 struct generated_rules *rules)
{
	ruby_native_rules(rules);
}

const struct runtime_kind ruby_runtime = {
	.name = "ruby",
	.otlp_frame_type = "ruby",
	.scope = RUNTIME_IN_KERNEL,
	.detect = ruby_detect,
	.describe_code = ruby_describe_code,
	.is_anchor = ruby_is_anchor,
	.generated_rules = ruby_generated_rules,
};
