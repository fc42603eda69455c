/* Names addresses from DWARF. The input is also its own .dwo file, package and shared file. */
#include <stdlib.h>
#include <unistd.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_lines.h"
#include "symbols/elf_symbols.h"

#define MAX_FUNCTIONS 16
#define ADDRESSES_PER_FUNCTION 24

static int offer_input(void *context, struct file_query *query)
{
	return query->next++ ? -ENOENT : dup(*(int *)context);
}

static int name_function(struct dwarf_lines *reader, const struct symtab *table, u64 start)
{
	static struct source_lines lines;
	static struct source_sites sites;
	u8 md5[MD5_SIZE];
	char buffer[MAX_NAME_SIZE];
	struct arena arena = { 0 };
	int status = 0;

	for (u64 i = 0; i < ADDRESSES_PER_FUNCTION && !status; i++) {
		u64 address = start + 11 * i;
		const struct symbol *symbol = symtab_find_whole(table, address, lines.buffer);

		lines.count = 0;
		status = dwarf_lines_find(reader, address, table, symbol, &arena, &lines);
		for (size_t j = 0; j < lines.count && !status; j++)
			demangle(lines.items[j].system_name, buffer);
		if (!status && lines.count && lines.items->file)
			dwarf_lines_checksum(reader, address, lines.items->file, md5);
		sites.count = 0;
		symbol = symtab_find_whole(table, address, sites.buffer);
		status = status ?: dwarf_lines_find_sites(reader, address, table, symbol, &sites);
	}
	arena_free(&arena);
	return status;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size), status = 0;
	struct file_finder finder = { offer_input, &fd };
	struct dwarf_lines *reader = NULL;
	Elf *elf = elf_file_begin(fd);
	struct symtab table = { 0 };

	if (elf && !elf_symbols_read(elf, fd, SHT_SYMTAB, &table) &&
	    !dwarf_lines_open(fd, &finder, &reader))
		for (size_t i = 0; i < MIN_OF(table.symbols.count, MAX_FUNCTIONS) && !status; i++)
			status = name_function(reader, &table, table.symbols.items[i].start);
	dwarf_lines_free(reader);
	symtab_free(&table);
	elf_end(elf);
	close(fd);
	return 0;
}
