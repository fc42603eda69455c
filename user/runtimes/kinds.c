#include "runtimes/kinds.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/go/go.h"
#include "runtimes/java/java.h"
#include "runtimes/jitdump/jitdump.h"
#include "runtimes/node/node.h"
#include "runtimes/perf_map/perf_map.h"
#include "runtimes/perl/perl.h"
#include "runtimes/php/php.h"
#include "runtimes/python/python.h"
#include "runtimes/ruby/ruby.h"

/* Where two can name the same address, the earlier one is believed. */
static const struct runtime_kind *const kinds[] = {
	&go_runtime,   &jitdump_runtime, &perf_map_runtime, &python_runtime, &php_runtime,
	&perl_runtime, &ruby_runtime,	 &java_runtime,	    &node_runtime,
};

_Static_assert(ARRAY_SIZE(kinds) <= MAX_RUNTIME_KINDS, "raise MAX_RUNTIME_KINDS");

const struct runtime_kind *runtime_kind(u32 number)
{
	return number && number <= ARRAY_SIZE(kinds) ? kinds[number - 1] : NULL;
}

static void note_code_segment(Elf *elf, struct runtime_layout *layout)
{
	GElf_Phdr segment;

	for (int i = 0; !layout->code_size && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		layout->code_start = segment.p_vaddr;
		layout->code_offset = segment.p_offset;
		layout->code_size = segment.p_filesz;
	}
}

int runtime_detect(Elf *elf, int fd, struct runtime_layout *layout)
{
	for (u32 i = 0; i < ARRAY_SIZE(kinds); i++) {
		int status;

		*layout = (struct runtime_layout){ .kind = i + 1 };
		status = kinds[i]->detect ? kinds[i]->detect(elf, fd, layout) : -ENOENT;
		if (status == -ENOENT)
			continue;
		note_code_segment(elf, layout);
		return status;
	}
	*layout = (struct runtime_layout){ 0 };
	return 0;
}

static bool word_is(const char *word, size_t size, const char *name)
{
	return size == strlen(name) && !strncasecmp(word, name, size);
}

const char *runtimes_list(const char *separator, char names[RUNTIMES_LIST_SIZE])
{
	*names = '\0';
	for (size_t i = 0, used = 0; i < ARRAY_SIZE(kinds) && used < RUNTIMES_LIST_SIZE; i++)
		if (kinds[i]->scope == RUNTIME_IN_KERNEL)
			used += (size_t)snprintf(names + used, RUNTIMES_LIST_SIZE - used, "%s%s",
						 used ? separator : "", kinds[i]->name);
	return names;
}

static int refuse_runtime(const char *word, size_t size, struct ktally_error *err)
{
	char names[RUNTIMES_LIST_SIZE];

	return error_set(err, -EINVAL, "'%.*s' is not a runtime: give auto, none, or a list of %s",
			 (int)size, word, runtimes_list(", ", names));
}

int runtimes_parse(const char *text, u32 *skipped, struct ktally_error *err)
{
	static const char separators[] = ", \t\r\n";
	const char *word = text + strspn(text, separators);
	size_t size = strcspn(word, separators);
	bool alone = !word[size + strspn(word + size, separators)];

	*skipped = alone && word_is(word, size, "auto") ? 0 : UINT32_MAX;
	if (!*skipped || (alone && word_is(word, size, "none")))
		return 0;
	do {
		u32 row = 0;

		for (u32 i = 0; i < ARRAY_SIZE(kinds); i++)
			if (kinds[i]->scope == RUNTIME_IN_KERNEL &&
			    word_is(word, size, kinds[i]->name))
				row = i + 1;
		if (!row)
			return refuse_runtime(word, size, err);
		*skipped &= ~(1U << row);
		word += size + strspn(word + size, separators);
		size = strcspn(word, separators);
	} while (size);
	return 0;
}

bool runtime_claims_path(const char *path, u32 *pid)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i]->claims_path && kinds[i]->claims_path(path, pid))
			return true;
	return false;
}

bool runtime_claims_file(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i]->claims_file && kinds[i]->claims_file(path))
			return true;
	return false;
}
