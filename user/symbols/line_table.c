#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/search.h"

#define MAX_ROWS (16 << 20)
#define MAX_SEQUENCES (4 << 20)
/* How many sequences may start between an address and the start of the one that covers it. */
#define MAX_OVERLAP 64

struct program {
	struct line_header header;
	struct line_table *table;
	bool with_rows;

	struct line_row row;
	struct line_sequence sequence;
	bool is_started;
};

static void start_sequence(struct program *program)
{
	program->row = (struct line_row){ .file = 1, .line = 1 };
	program->sequence = (struct line_sequence){ .first = (u32)program->table->rows.count };
	program->is_started = false;
}

static int add_row(struct program *program)
{
	struct line_table *table = program->table;
	struct line_row row = program->row;

	program->row.discriminator = 0;
	if (!program->is_started)
		program->sequence.start = row.address;
	program->is_started = true;
	if (!program->with_rows)
		return 0;
	/* Of the rows at one address, the first starts a function and the last is in force. */
	if (program->sequence.count > 1 &&
	    table->rows.items[table->rows.count - 1].address == row.address) {
		table->rows.items[table->rows.count - 1] = row;
		return 0;
	}
	program->sequence.count++;
	return table->rows.count < MAX_ROWS ? vec_push(&table->rows, row) : FILE_TOO_LARGE;
}

/* The linker moves the code that it discards to address 0 or 1, or to the very end. */
static int end_sequence(struct program *program)
{
	struct line_table *table = program->table;
	int status = 0;

	program->sequence.end = program->row.address;
	if (program->sequence.start <= 1 || program->sequence.start >= program->sequence.end)
		table->rows.count = program->sequence.first;
	else if (table->sequences.count < MAX_SEQUENCES)
		status = vec_push(&table->sequences, program->sequence);
	else
		status = FILE_TOO_LARGE;
	start_sequence(program);
	return status;
}

static int run_extended(struct program *program)
{
	struct cursor operands =
		cursor_take(&program->header.code, cursor_uleb(&program->header.code));
	u8 opcode = cursor_byte(&operands);
	size_t size = (size_t)(operands.end - operands.at);

	if (opcode == DW_LNE_end_sequence)
		return end_sequence(program);
	if (opcode == DW_LNE_set_address && size && size <= sizeof(u64))
		program->row.address =
			dwarf_file_number(program->header.file, &operands, (u32)size);
	if (opcode == DW_LNE_set_discriminator)
		program->row.discriminator = (u32)cursor_uleb(&operands);
	return 0;
}

static void advance(struct program *program, u64 instructions)
{
	program->row.address += instructions * program->header.instruction_size;
}

static int run_instruction(struct program *program)
{
	struct cursor *code = &program->header.code;
	u8 opcode = cursor_byte(code);

	if (opcode >= program->header.opcode_base) {
		opcode -= program->header.opcode_base;
		advance(program, opcode / program->header.line_range);
		program->row.line +=
			(u32)(program->header.line_base + opcode % program->header.line_range);
		return add_row(program);
	}
	switch (opcode) {
	case 0:
		return run_extended(program);
	case DW_LNS_copy:
		return add_row(program);
	case DW_LNS_advance_pc:
		advance(program, cursor_uleb(code));
		break;
	case DW_LNS_advance_line:
		program->row.line += (u32)cursor_sleb(code);
		break;
	case DW_LNS_set_file:
		program->row.file = (u32)cursor_uleb(code);
		break;
	case DW_LNS_const_add_pc:
		advance(program,
			(u8)(UINT8_MAX - program->header.opcode_base) / program->header.line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		program->row.address += dwarf_file_number(program->header.file, code, 2);
		break;
	default:
		for (u8 left = program->header.operand_counts.at[opcode - 1]; left; left--)
			cursor_uleb(code);
	}
	return 0;
}

int line_table_read(struct line_table *table, const struct dwarf_file *file, u64 *offset,
		    bool with_rows, struct work_limit *work)
{
	struct program program = { .table = table, .with_rows = with_rows };
	int status = work_step(work);

	if (!line_header_read(&program.header, file, offset))
		return status;
	start_sequence(&program);
	/* Reading the clock costs more than many instructions do. */
	for (u32 i = 1; !status && !cursor_done(&program.header.code); i++)
		status = run_instruction(&program) ?: i % 64 ? 0 : work_step(work);
	return status;
}

static int compare_sequences(const void *left, const void *right)
{
	const struct line_sequence *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->end != b->end ? COMPARE(a->end, b->end) : COMPARE(a->first, b->first);
}

void line_table_sort(struct line_table *table)
{
	vec_sort(&table->sequences, compare_sequences);
}

size_t line_table_find(const struct line_table *table, u64 address,
		       const struct line_sequence **first)
{
	const struct line_sequence *items = table->sequences.items;
	size_t low = search_first_not(i, 0, table->sequences.count, items[i].start <= address), end;

	for (end = low; end && items[end - 1].end <= address; end--)
		if (low - end == MAX_OVERLAP)
			return 0;
	for (low = end;
	     low && items[low - 1].start == items[end - 1].start && address < items[low - 1].end;)
		low--;
	*first = end ? items + low : NULL;
	return end - low;
}

const struct line_row *line_table_row(const struct line_table *table,
				      const struct line_sequence *sequence, u64 address)
{
	const struct line_row *rows = table->rows.items + sequence->first;

	return &rows[search_first_not(i, 1, sequence->count, rows[i].address <= address) - 1];
}

size_t line_table_memory(const struct line_table *table)
{
	return table->rows.capacity * sizeof(struct line_row) +
	       table->sequences.capacity * sizeof(struct line_sequence);
}

void line_table_free(struct line_table *table)
{
	vec_free(&table->rows);
	vec_free(&table->sequences);
}
