/* Compiles the input as an ELF file, then walks from its rows with the input as the stack. */
#include <stdlib.h>

#include "symbols/file.h"
#include "unwind/walk.h"

#define STACK 0x10000
#define WALKS 32

/* Any word is a return address, so that walks go on for a while. */
static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	const struct unwind_table *table = context;
	u64 span = (u64)table->rows[table->row_count - 1].offset + 1;

	*region = (struct unwind_region){ address, address + 1, address % span, table };
	return true;
}

static void check_table(const struct unwind_table *table)
{
	if (!table->row_count || table->rows[0].offset)
		abort();
	for (u32 i = 0; i < table->row_count; i++)
		if (table->rows[i].rule >= table->rule_count ||
		    (i && table->rows[i].offset <= table->rows[i - 1].offset))
			abort();
}

static void walk_from_rows(struct unwind_table *table, const u8 *data, size_t size)
{
	struct unwind_input input = {
		.state.known = UINT16_MAX,
		.stack = data,
		.stack_address = STACK,
		.stack_size = size,
		.find_region = find_region,
		.context = table,
	};
	u64 frames[MAX_USER_FRAMES];
	u32 depth;

	for (u32 row = 0; row < table->row_count; row += 1 + table->row_count / WALKS) {
		input.state.pc = table->rows[row].offset;
		for (u32 i = 0; i < DWARF_REGISTERS; i++)
			input.state.regs[i] = STACK + size * (i + 1) / 32;
		if (unwind_walk(&input, frames, &depth) >= STACK_END_COUNT || !depth ||
		    depth > MAX_USER_FRAMES)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct unwind_source source = { .fd = file_from_memory(data, size) };
	struct unwind_table table;

	if (!unwind_table_compile(&source, &table)) {
		check_table(&table);
		walk_from_rows(&table, data, size);
		unwind_table_free(&table);
	}
	file_close(&source.fd);
	return 0;
}
