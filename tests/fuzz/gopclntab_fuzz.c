/* Walks every function of a Go table, as the unwinder and the symbolizer do. */
#include <unistd.h>

#include "binaries/file.h"
#include "runtimes/go/pclntab.h"

static void walk(struct gopclntab *table)
{
	static struct source_lines lines;
	struct go_function function;
	struct arena arena = { 0 };

	for (u32 i = 0; i < MIN_OF(gopclntab_count(table), 16); i++) {
		struct go_steps steps;

		if (!gopclntab_function(table, i, &function))
			continue;
		gopclntab_name(table, &function, lines.buffer);
		steps = gopclntab_frame_sizes(table, &function);
		for (int step = 0; step < 8 && go_steps_next(&steps); step++) {
			lines.count = 0;
			gopclntab_lines(table, steps.start, false, &arena, &lines);
		}
	}
	arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size);
	Elf *elf = elf_file_begin(fd);
	struct gopclntab *table = NULL;

	if (elf && !gopclntab_open(elf, fd, &table))
		walk(table);
	gopclntab_free(table);
	elf_end(elf);
	close(fd);
	return 0;
}
