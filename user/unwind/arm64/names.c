#include "unwind/arm64/names.h"

#include <elf.h>

#include "unwind/arm64/decode.h"

#define ADRP_PAGE 4096 /* whatever size the machine's pages have */

/* Beyond the end there is a trap. */
static struct a64_instruction instruction_at(struct code code, size_t at)
{
	return a64_decode(at + INSTRUCTION_SIZE <= code.size ? a64_word(code.bytes + at) : 0);
}

/* All linkers write "adrp x16; ldr x17, [x16, offset]", perhaps after a bti. */
static size_t read_stub(struct code code, u64 *slot)
{
	size_t at = instruction_at(code, 0).operation == A64_LANDING ? INSTRUCTION_SIZE : 0;
	struct a64_instruction page = instruction_at(code, at);
	struct a64_instruction load = instruction_at(code, at + INSTRUCTION_SIZE);

	if (page.operation != A64_PAGE || load.operation != A64_LOAD || load.base != page.first ||
	    load.first != DWARF_X17)
		return 0;
	*slot = ((code.address + at) & -(u64)ADRP_PAGE) + (u64)page.value + (u64)load.value;
	return at + INSTRUCTION_SIZE + INSTRUCTION_SIZE;
}

static size_t shared_stub_size(struct code code __attribute__((unused)))
{
	return 0;
}

static struct code_jump read_jump(struct code code)
{
	struct a64_instruction next = instruction_at(code, 0);
	bool jumps = next.operation == A64_BRANCH || next.operation == A64_JUMP;

	return (struct code_jump){
		.size = (u32)MIN_OF(code.size, INSTRUCTION_SIZE),
		.target = jumps ? code.address + (u64)next.value : 0,
		.is_always = next.operation == A64_JUMP,
		.ends_block = jumps || !a64_falls_through(&next),
		.is_marker = next.operation == A64_LANDING,
	};
}

static bool starts_function(const struct a64_instruction *next)
{
	return next->operation == A64_SIGN || next->operation == A64_PADDING ||
	       (next->operation == A64_LANDING && next->value == 1) ||
	       (next->operation == A64_STORE && next->base == DWARF_SP && next->update < 0);
}

/*
 * The code that follows a function may be another one whose symbol was stripped, and a plain jump
 * there may be a tail call. So the function goes on only as far as a conditional branch leads, or
 * as far as code that a jump leads to branches back, as the test at the end of a loop does.
 */
static size_t function_size(struct code code)
{
	size_t known = 0, last_branch = 0, last_jump = 0, piece = 0;
	bool after_call = false, is_proven = true;

	if (instruction_at(code, 0).operation == A64_PADDING && code.address % 16)
		return 0;
	for (size_t at = 0; at + INSTRUCTION_SIZE <= code.size; at += INSTRUCTION_SIZE) {
		struct a64_instruction next = instruction_at(code, at);
		size_t target = at + (size_t)next.value;

		if (after_call && at > last_branch && starts_function(&next))
			break;
		after_call = a64_is_call(&next);
		if (next.operation == A64_CALL && target > at && target < code.size)
			code.size = target;
		if (next.operation == A64_BRANCH && target < code.size) {
			is_proven |= target < MAX_OF(known, last_jump) && target &&
				     (target < known || last_jump >= piece);
			last_branch = MAX_OF(last_branch, target);
		}
		if (next.operation == A64_JUMP && target < code.size && is_proven)
			last_jump = MAX_OF(last_jump, target);
		if (is_proven)
			known = at + INSTRUCTION_SIZE;
		if (a64_falls_through(&next))
			continue;
		piece = at + INSTRUCTION_SIZE;
		if (piece > MAX_OF(last_branch, last_jump) || !is_proven)
			break;
		is_proven = piece <= last_branch;
	}
	return MIN_OF(known, code.size);
}

const struct code_reader a64_code_reader = {
	.jump_slot = R_AARCH64_JUMP_SLOT,
	.global_data = R_AARCH64_GLOB_DAT,
	.indirect = R_AARCH64_IRELATIVE,
	.read_stub = read_stub,
	.shared_stub_size = shared_stub_size,
	.read_jump = read_jump,
	.function_size = function_size,
};
