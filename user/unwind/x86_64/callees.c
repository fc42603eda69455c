#include "unwind/x86_64/callees.h"

#include <string.h>

#include "base/map.h"
#include "unwind/x86_64/decode.h"

/* The most instructions that are decoded for one call, and for one binary. */
#define CALL_BUDGET (1U << 15)
#define BINARY_BUDGET (1U << 20)
/* Reading a block of the file takes about as long as decoding this many instructions. */
#define READ_COST 32
#define BLOCK_SIZE 1024
#define LONGEST_INSTRUCTION 15

enum verdict {
	VERDICT_UNSURE,
	VERDICT_KEPT,
	VERDICT_LOST,
};

struct checker {
	const struct image *image;
	struct table_builder *builder;
	const struct image_segment *segment; /* of the frame at hand */
	u32 budget;
	struct map verdicts; /* by a call's target and the registers in question */
	/* Of the search in progress: the places that it has come to, and has yet to read from. */
	struct map seen;
	VEC(u32) pending;
	u32 block_start, block_size;
	u8 block[BLOCK_SIZE];
};

/* Gives the instruction's bytes, or NULL if it is not in the segment or the budget is spent. */
static const u8 *read_instruction(struct checker *checker, u32 offset,
				  struct x86_instruction *instruction)
{
	u32 rest = checker->segment->offset + checker->segment->size - offset;
	u32 size = MIN_OF(rest, LONGEST_INSTRUCTION);
	const u8 *code;

	if (offset - checker->segment->offset >= checker->segment->size ||
	    checker->budget <= READ_COST)
		return NULL;
	if (offset < checker->block_start ||
	    offset + size > checker->block_start + checker->block_size) {
		checker->budget -= READ_COST;
		checker->block_size = 0;
		if (!image_copy(checker->image, offset, MIN_OF(rest, BLOCK_SIZE), checker->block))
			return NULL;
		checker->block_start = offset;
		checker->block_size = MIN_OF(rest, BLOCK_SIZE);
	}
	checker->budget--;
	code = checker->block + (offset - checker->block_start);
	*instruction = x86_decode(code, size);
	return code;
}

static void search_add(struct checker *checker, u32 offset)
{
	if (map_find(&checker->seen, offset))
		return;
	if (!map_insert(&checker->seen, offset) || vec_push(&checker->pending, offset))
		checker->builder->status = -ENOMEM;
}

/* Whether the rule at `offset` makes no claim that any of these registers is unchanged. */
static bool write_is_declared(const struct checker *checker, u32 offset, u32 registers)
{
	const struct unwind_rule *rule = table_builder_rule_at(checker->builder, offset);

	if (registers & ~RARE_MASK)
		return false;
	for (u32 i = 0; rule && i < RARE_REGISTERS; i++)
		if (registers & X86_BIT(DWARF_R12 + i) &&
		    (rule->rare_slots >> 4 * i & RARE_LAST_SLOT) == RARE_UNCHANGED)
			return false;
	return true;
}

/* Whether the code that runs after this instruction is unknown. */
static bool leads_anywhere(const struct x86_instruction *instruction, const u8 *code)
{
	u8 operation = instruction->operation;

	/* Bytes that are no known instruction count as a trap; ud2, int3 and hlt are real ones. */
	if (operation == X86_TRAP)
		return instruction->size == 1 && code[0] != 0xcc && code[0] != 0xf4;
	return operation == X86_CALL_INDIRECT || operation == X86_JUMP_INDIRECT;
}

static bool has_target(const struct x86_instruction *instruction)
{
	return instruction->operation >= X86_CALL && instruction->operation <= X86_JUMP;
}

/* Reads straight on from `offset`, and notes the places that the code there can go to. */
static enum verdict search_from(struct checker *checker, u32 offset, u32 registers, u32 floor)
{
	struct x86_instruction instruction;
	bool after_call = false;

	do {
		const u8 *code = read_instruction(checker, offset, &instruction);

		if (!code || checker->budget < floor || leads_anywhere(&instruction, code))
			return VERDICT_UNSURE;
		/* A call with a pause after it is a retpoline: an indirect jump in disguise. */
		if (after_call && instruction.size == 2 && !memcmp(code, "\xf3\x90", 2))
			return VERDICT_UNSURE;
		if (instruction.writes & registers)
			return write_is_declared(checker, offset, instruction.writes & registers)
				       ? VERDICT_UNSURE
				       : VERDICT_LOST;
		after_call = x86_is_call(&instruction);
		offset += instruction.size;
		if (has_target(&instruction))
			search_add(checker, offset + (u32)instruction.value);
	} while (x86_falls_through(&instruction) && !map_find(&checker->seen, offset));
	return VERDICT_KEPT;
}

/* What becomes of `registers` in all the code that a call of `target` can reach. */
static enum verdict search(struct checker *checker, u32 target, u32 registers)
{
	u32 floor = checker->budget - MIN_OF(checker->budget, CALL_BUDGET);
	enum verdict verdict = VERDICT_KEPT;

	map_free(&checker->seen);
	checker->pending.count = 0;
	search_add(checker, target);
	while (checker->pending.count && verdict != VERDICT_LOST && !checker->builder->status) {
		u32 offset = checker->pending.items[--checker->pending.count];
		enum verdict found = search_from(checker, offset, registers, floor);

		if (found != VERDICT_KEPT)
			verdict = found;
	}
	return verdict;
}

static enum verdict verdict_of(struct checker *checker, u32 target, u32 registers)
{
	u64 key = (u64)registers << 32 | target;
	struct map_entry *entry = map_find(&checker->verdicts, key);

	if (entry)
		return (enum verdict)entry->value;
	entry = map_insert(&checker->verdicts, key);
	if (!entry) {
		checker->builder->status = -ENOMEM;
		return VERDICT_UNSURE;
	}
	entry->value = search(checker, target, registers);
	return (enum verdict)entry->value;
}

static const struct image_segment *segment_at_offset(const struct image *image, u32 offset)
{
	for (u32 i = 0; i < image->segment_count; i++)
		if (image->segments[i].executable &&
		    offset - image->segments[i].offset < image->segments[i].size)
			return &image->segments[i];
	return NULL;
}

/*
 * A caller's rule is looked up at the last byte of its call, where no instruction starts. So a rule
 * for that byte alone holds for the frame while it is in the call, and never for a leaf.
 */
static void check_row(struct checker *checker, u32 offset, u32 end, struct unwind_rule rule)
{
	u32 registers = rule_unusual_registers(&rule);
	struct x86_instruction instruction;

	rule.flags |= RULE_CALLEES_KEEP;
	checker->segment = segment_at_offset(checker->image, offset);
	while (checker->segment && offset < end &&
	       read_instruction(checker, offset, &instruction)) {
		enum verdict verdict;

		offset += instruction.size;
		if (instruction.operation != X86_CALL || offset > end)
			continue;
		verdict = verdict_of(checker, offset + (u32)instruction.value, registers);
		if (verdict != VERDICT_UNSURE)
			table_builder_add(checker->builder, offset - 1, offset,
					  verdict == VERDICT_KEPT ? rule : STOP_RULE);
	}
}

void callees_check(const struct image *image, struct table_builder *builder)
{
	struct checker checker = { .image = image, .builder = builder, .budget = BINARY_BUDGET };
	u32 rule_count = intern_count(&builder->rules);
	bool *is_unusual = calloc(rule_count + 1, sizeof(*is_unusual));

	if (!is_unusual)
		builder->status = -ENOMEM;
	for (u32 i = 0; i < rule_count && !builder->status; i++)
		is_unusual[i] = rule_unusual_registers(intern_data(&builder->rules, i));
	for (size_t i = 0; !builder->status && i + 1 < builder->rows.count; i++) {
		const struct unwind_row *row = &builder->rows.items[i];

		if (row->rule < rule_count && is_unusual[row->rule])
			check_row(&checker, row->offset, row[1].offset,
				  *(const struct unwind_rule *)intern_data(&builder->rules,
									   row->rule));
	}
	table_builder_end_revision(builder);
	free(is_unusual);
	map_free(&checker.verdicts);
	map_free(&checker.seen);
	vec_free(&checker.pending);
}
