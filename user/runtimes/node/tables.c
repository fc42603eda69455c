#include "runtimes/node/tables.h"

#define POSITION_IS_EXTERNAL 1
#define POSITION_OFFSET_BITS 30
#define POSITION_INLINING_BITS 16
#define ENTRY_OFFSET (-1) /* a table starts here */

/* These bytecodes widen the operands of the next. A debugger has a twin of each. */
#define PREFIX_COUNT 4

/* The operations of a translation. */
enum {
	OP_LAST_INTERPRETED_FRAME = 1,
	OP_LAST_JAVASCRIPT_FRAME = 3,
	OP_BEGIN = 14,
	OP_BEGIN_WITH_FEEDBACK = 15,
	OP_REPEAT = 44, /* the next operations are as in the earlier translation */
	OP_COUNT = 45,	/* a higher number repeats as many as it is above this */
};

#define MAX_OPERATIONS 4096

static const u8 operand_counts[OP_COUNT] = { 6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
					     3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
					     1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1 };

struct node_position node_position_unpack(u64 packed)
{
	u32 offset = packed >> 1 & ((1U << POSITION_OFFSET_BITS) - 1);
	u32 inlining = packed >> (1 + POSITION_OFFSET_BITS) & ((1U << POSITION_INLINING_BITS) - 1);

	return (struct node_position){ packed & POSITION_IS_EXTERNAL ? -1 : (s32)offset - 1,
				       (s32)inlining - 1 };
}

struct node_positions node_positions_begin(struct cursor table, const struct node_layout *layout)
{
	return (struct node_positions){ table, layout->position_flag_bits % 32, ENTRY_OFFSET, 0 };
}

/* An entry is a step in the code, above some flags, and a step in the source with its sign last. */
bool node_positions_next(struct node_positions *positions)
{
	u32 code_step = (u32)cursor_uleb(&positions->table);
	u64 source_step = cursor_uleb(&positions->table);

	positions->code_offset += code_step >> positions->flag_bits;
	positions->packed += source_step >> 1 ^ -(source_step & 1);
	return !positions->table.failed;
}

s32 node_positions_find(struct node_positions positions, s64 code_offset)
{
	s32 found = -1;

	while (node_positions_next(&positions) && positions.code_offset <= code_offset)
		found = node_position_unpack(positions.packed).offset;
	return found;
}

u32 node_bytecode_skip(struct cursor *bytecodes, const u8 *sizes, u32 count)
{
	u32 bytecode = cursor_byte(bytecodes), width = 0, size;

	if (bytecode < PREFIX_COUNT) {
		width = 1 + bytecode % 2;
		bytecode = cursor_byte(bytecodes);
	}
	size = bytecode < count ? sizes[width * count + bytecode] : 0;
	if (!size || cursor_take(bytecodes, size - 1).failed || bytecodes->failed)
		return 0;
	return size + !!width;
}

/* The header has the frame's size, the count, the widths of the fields, and one more size. */
struct node_calls node_calls_begin(struct cursor table)
{
	u32 count = (u32)(cursor_unsigned(&table, 8) >> 32);
	u32 widths = (u32)cursor_unsigned(&table, 8);

	/* Without the lowest bit, no call can return to the interpreter. */
	return (struct node_calls){ table, widths & 1 ? count : 0, widths >> 4 & 7, widths >> 7 & 7,
				    widths >> 1 & 7 };
}

bool node_calls_next(struct node_calls *calls, struct node_call *call)
{
	if (!calls->count)
		return false;
	calls->count--;
	call->return_offset = (u32)cursor_unsigned(&calls->entries, calls->pc_size);
	call->deopt_index = (s32)(cursor_unsigned(&calls->entries, calls->index_size) - 1);
	call->exit_offset = (u32)(cursor_unsigned(&calls->entries, calls->pc_size) - 1);
	cursor_take(&calls->entries, 1 + calls->registers_size);
	return !calls->entries.failed;
}

struct operation {
	u32 code;
	u64 operands[3]; /* the first ones */
};

static struct operation read_operation(struct cursor *cursor)
{
	struct operation operation = { cursor_byte(cursor), { 0 } };

	if (operation.code >= OP_COUNT)
		return (struct operation){ OP_REPEAT, { operation.code - OP_COUNT } };
	for (u32 i = 0; i < operand_counts[operation.code]; i++) {
		u64 operand = cursor_uleb(cursor);

		if (i < ARRAY_SIZE(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

/* Here the lowest bit is the sign, and the others are the magnitude. */
static s32 signed_operand(u64 operand)
{
	s32 magnitude = (s32)((u32)operand >> 1);

	return operand & 1 ? -magnitude : magnitude;
}

/*
 * A translation begins with the distance back to the one that it repeats parts of, and the numbers
 * of all frames and of JavaScript's. The two are read in step.
 */
u32 node_translation_frames(struct cursor translations, u32 start,
			    struct node_frame frames[NODE_MAX_FRAMES])
{
	struct cursor earlier = translations;
	struct operation begin;
	u64 repeats = 0;
	u32 count = 0;
	s32 left;

	cursor_take(&translations, start);
	begin = read_operation(&translations);
	if ((begin.code != OP_BEGIN && begin.code != OP_BEGIN_WITH_FEEDBACK) ||
	    begin.operands[0] > start)
		return 0;
	cursor_take(&earlier, start - begin.operands[0]);
	read_operation(&earlier);
	left = signed_operand(begin.operands[2]);
	for (u32 i = 0; left > 0 && i < MAX_OPERATIONS; i++) {
		struct operation repeated = read_operation(&earlier), operation = repeated;

		if (!repeats) {
			operation = read_operation(&translations);
			repeats = operation.code == OP_REPEAT ? operation.operands[0] : 0;
		}
		if (repeats) {
			operation = repeated;
			repeats--;
			translations.failed |= earlier.failed;
		}
		if (translations.failed || count == NODE_MAX_FRAMES)
			return 0;
		left -= operation.code <= OP_LAST_JAVASCRIPT_FRAME;
		if (operation.code <= OP_LAST_INTERPRETED_FRAME)
			frames[count++] =
				(struct node_frame){ signed_operand(operation.operands[0]),
						     (u32)signed_operand(operation.operands[1]) };
	}
	return left ? 0 : count;
}
