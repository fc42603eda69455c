/* Gives the same bytes to PHP and to Perl: as named code that BPF has sent, and as a binary. */
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "runtimes/perl/perl.h"
#include "runtimes/php/php.h"

static bool is_utf8(const char *text)
{
	return !text || !u8_check((const u8 *)text, strlen(text));
}

static void try_runtime(const struct runtime_kind *runtime, const u8 *data, size_t size, int fd)
{
	static struct source_lines lines;
	const struct source_line *line = &lines.items[0];
	struct runtime_layout layout = { 0 };
	Elf *elf = elf_file_begin(fd);
	struct arena arena = { 0 };

	if (!runtime->describe_code(data, size, 1, &arena, &lines) &&
	    (!*line->name || !is_utf8(line->name) || !is_utf8(line->file)))
		abort();
	if (elf && !runtime->detect(elf, fd, &layout) &&
	    !memchr(layout.version, '\0', sizeof(layout.version)))
		abort();
	elf_end(elf);
	arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size);

	try_runtime(&php_runtime, data, size, fd);
	try_runtime(&perl_runtime, data, size, fd);
	close(fd);
	return 0;
}
