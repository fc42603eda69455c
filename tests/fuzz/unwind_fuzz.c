/* Compiles the input as an ELF file, then walks from its rows with the input as the stack. */
#include <stdlib.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "runtimes/kinds.h"
#include "server/compile.h"
#include "tests/fuzz/walks.h"

static void check_table(const struct unwind_table *table)
{
	if (!table->row_count || table->rows[0].offset)
		abort();
	for (u32 i = 0; i < table->row_count; i++)
		if (table->rows[i].rule >= table->rule_count ||
		    (i && table->rows[i].offset <= table->rows[i - 1].offset))
			abort();
}

static const struct runtime_kind *runtime_of(int fd)
{
	struct runtime_layout layout = { 0 };
	Elf *elf = elf_file_begin(fd);

	if (elf)
		runtime_detect(elf, fd, &layout);
	elf_end(elf);
	return runtime_kind(layout.kind);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct unwind_source source = { .fd = file_from_memory(data, size) };
	struct unwind_table table;

	source.runtime = runtime_of(source.fd);
	if (!unwind_table_compile(&source, &table)) {
		check_table(&table);
		walk_from_rows(&table, data, size);
		unwind_table_free(&table);
	}
	file_close(&source.fd);
	return 0;
}
