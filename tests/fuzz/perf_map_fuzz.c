/* A perf map that grows in two steps must end up as it would have been read in one. */
#include <string.h>
#include <unistd.h>

#include "binaries/file.h"
#include "runtimes/perf_map/map_file.h"

static void compare(const struct symtab *whole, const struct symtab *grown)
{
	char a[MAX_NAME_SIZE], b[MAX_NAME_SIZE];
	u64 end = 0;

	for (size_t i = 0; i < whole->symbols.count; i++) {
		const struct symbol *symbol = &whole->symbols.items[i];

		if (symbol->start < end || !symtab_find(whole, symbol->start, a) ||
		    !symtab_find(grown, symbol->start, b) || strcmp(a, b) != 0)
			abort();
		end = symbol->start + symbol->size;
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct perf_map whole = { 0 }, grown = { 0 };
	int fd = file_from_memory(data, size);

	if (!perf_map_update(&whole, fd, size, true) &&
	    !perf_map_update(&grown, fd, size / 2, false) &&
	    !perf_map_update(&grown, fd, size, true))
		compare(&whole.table, &grown.table);
	perf_map_free(&whole);
	perf_map_free(&grown);
	close(fd);
	return 0;
}
