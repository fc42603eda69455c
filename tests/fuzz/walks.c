#include "tests/fuzz/walks.h"

#include "unwind/cpus.h"
#include "unwind/walk.h"

#define STACK 0x10000
#define WALKS 32

/* Any word is a return address, so that walks go on for a while. */
static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	const struct unwind_table *table = context;
	u64 span = (u64)table->rows[table->row_count - 1].offset + 1;

	*region = (struct unwind_region){ address, address + 1, address % span, table, NULL };
	return true;
}

static void walk_as(struct unwind_table *table, const struct unwind_cpu *cpu, const u8 *data,
		    size_t size)
{
	struct unwind_input input = {
		.state.known = UINT32_MAX >> (32 - cpu->register_count),
		.cpu = cpu,
		.memory = { { { data, STACK, size } }, 1 },
		.find_region = find_region,
		.context = table,
	};
	u64 frames[MAX_USER_FRAMES];
	u32 depth;

	for (u32 row = 0; row < table->row_count; row += 1 + table->row_count / WALKS) {
		input.state.pc = table->rows[row].offset;
		for (u32 i = 0; i < MAX_REGISTERS; i++)
			input.state.regs[i] = STACK + size * (i + 1) / 64;
		if (unwind_walk(&input, frames, &depth) >= STACK_END_COUNT || !depth ||
		    depth > MAX_USER_FRAMES)
			abort();
	}
}

/* A recording may name another CPU than its binaries are for. */
void walk_from_rows(struct unwind_table *table, const u8 *stack, size_t size)
{
	walk_as(table, unwind_cpu_by_name("x86_64"), stack, size);
	walk_as(table, unwind_cpu_by_name("aarch64"), stack, size);
}
