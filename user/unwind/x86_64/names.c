#include "unwind/x86_64/names.h"

#include <elf.h>
#include <string.h>

#include "unwind/x86_64/frame.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define MOV_NUMBER_TO_R11D "\x41\xbb"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define MOV_SLOT_TO_R11 "\x4c\x8b\x1d"
/* mov %r11, (%rsp); ret */
#define RETPOLINE_END "\x4c\x89\x1c\x24\xc3"
#define MAX_RETPOLINE_SIZE 48
#define FUNCTION_ALIGNMENT 16
/* How many pieces that nothing is known to lead to may lie between two parts of a function. */
#define MAX_UNPROVEN_PIECES 64

/* If an instruction with this opcode and `operand` more bytes lies at `at`, moves past it. */
static bool skip(struct code code, size_t *at, const char *opcode, size_t operand)
{
	size_t size = strlen(opcode);

	if (code.size - *at < size + operand || memcmp(code.bytes + *at, opcode, size) != 0)
		return false;
	*at += size + operand;
	return true;
}

/* mold puts the stub's number in r11 first, and a retpoline loads its target there. */
static size_t read_stub(struct code code, u64 *slot)
{
	size_t at = 0;
	s32 distance;

	skip(code, &at, ENDBR64, 0);
	skip(code, &at, MOV_NUMBER_TO_R11D, sizeof(u32));
	skip(code, &at, BND_PREFIX, 0);
	if (!skip(code, &at, JUMP_THROUGH_SLOT, sizeof(distance)) &&
	    !skip(code, &at, MOV_SLOT_TO_R11, sizeof(distance)))
		return 0;
	memcpy(&distance, code.bytes + at - sizeof(distance), sizeof(distance));
	*slot = code.address + at + (u64)distance;
	return at;
}

static size_t shared_stub_size(struct code code)
{
	for (size_t start = 0; start < MIN_OF(code.size, MAX_RETPOLINE_SIZE); start += 16) {
		size_t at = start;

		if (skip(code, &at, RETPOLINE_END, 0))
			return MIN_OF(start + 16, code.size);
	}
	return 0;
}

static struct code_jump read_jump(struct code code)
{
	struct x86_instruction next = x86_decode(code.bytes, code.size);
	bool jumps = next.operation >= X86_BRANCH && next.operation <= X86_JUMP;
	size_t at = 0;

	return (struct code_jump){
		.size = next.size,
		.target = jumps ? code.address + next.size + (u64)next.value : 0,
		.is_always = next.operation == X86_JUMP,
		.ends_block = jumps || !x86_falls_through(&next),
		.is_marker = !jumps && next.size == strlen(ENDBR64) && skip(code, &at, ENDBR64, 0),
	};
}

/* A run of instructions up to one that does not fall through. All places are offsets. */
struct piece {
	size_t start, end;
	size_t last_branch;  /* the furthest target of a conditional branch, or 0 */
	size_t first_branch; /* the earliest, other than the function's entry; or SIZE_MAX */
	size_t jump;	     /* the target of the jump that ends it, or 0 */
	s64 growth;	     /* of the stack, by constants */
	bool loses_track;    /* it also sets rsp in another way */
	bool returns;
};

/* Lowers `code->size` to the target of a call, since another function starts there. */
static struct piece read_piece(struct code *code, size_t at)
{
	struct piece piece = { .start = at, .end = at, .first_branch = SIZE_MAX };
	bool after_call = false;

	while (at < code->size) {
		struct x86_instruction next = x86_decode(code->bytes + at, code->size - at);
		u8 operation = next.operation;
		size_t marker = at, target;
		s64 growth;

		/* Padding after a call, or the mark of an entry, shows that it may not return. */
		if (after_call && (operation == X86_NOP || skip(*code, &marker, ENDBR64, 0)))
			break;
		if ((operation == X86_NOP || operation == X86_TRAP) && at == piece.start && at)
			piece.start += next.size;
		at += next.size;
		piece.end = at;
		target = at + (size_t)next.value;
		after_call = x86_is_call(&next);
		piece.loses_track |= !frame_growth(&next, &growth);
		piece.growth += growth;
		piece.returns = operation == X86_RETURN;
		if (operation == X86_CALL && target > at && target < code->size)
			code->size = target;
		if (operation == X86_JUMP)
			piece.jump = target;
		if ((operation == X86_BRANCH || operation == X86_BRANCH_UNLESS_EQUAL) && target &&
		    target < code->size) {
			piece.first_branch = MIN_OF(piece.first_branch, target);
			piece.last_branch = MAX_OF(piece.last_branch, target);
		}
		if (!x86_falls_through(&next) && at != piece.start)
			break;
	}
	return piece;
}

/* A label that marks the end of some code lies on the padding before whatever comes next. */
static bool starts_with_padding(struct code code)
{
	size_t at = 0;

	if (code.address % FUNCTION_ALIGNMENT == 0 || skip(code, &at, ENDBR64, 0))
		return false;
	while (at < code.size && (code.address + at) % FUNCTION_ALIGNMENT) {
		struct x86_instruction next = x86_decode(code.bytes + at, code.size - at);

		if (next.operation != X86_NOP)
			return false;
		at += next.size;
	}
	return true;
}

/*
 * The code that follows a function may be another one whose symbol was stripped, and a plain jump
 * there may be a tail call. So a piece needs better evidence that it continues the `known` code.
 */
static bool continues(const struct piece *known, const struct piece *piece, size_t limit)
{
	bool is_branched_to = known->last_branch >= piece->start && known->last_branch < limit;
	bool leads_back =
		piece->first_branch < known->end || (piece->jump && piece->jump < known->end);
	/* A loop is often entered by a jump to the test at its end. */
	bool closes_loop = known->jump >= piece->start && known->jump < piece->end &&
			   piece->first_branch < known->jump;

	return is_branched_to || leads_back || closes_loop;
}

/* No function starts by taking down a frame. This one takes down just what the first piece made. */
static bool returns_for(const struct piece *first, const struct piece *piece)
{
	return first->growth > 0 && !first->loses_track && !first->returns && piece->returns &&
	       !piece->loses_track && piece->growth == -first->growth;
}

static size_t function_size(struct code code)
{
	size_t last_branch = 0, unproven = 0;
	struct piece first = { 0 }, known = { 0 };

	if (starts_with_padding(code))
		return 0;
	for (size_t at = 0; at < code.size && unproven < MAX_UNPROVEN_PIECES;) {
		struct piece piece = read_piece(&code, at);

		at = piece.end;
		if (piece.start == piece.end)
			continue;
		last_branch = MAX_OF(last_branch, piece.last_branch);
		unproven++;
		if (!known.end)
			first = piece;
		if (!known.end || continues(&known, &piece, code.size) ||
		    (unproven == 1 && returns_for(&first, &piece))) {
			known = piece;
			known.last_branch = last_branch;
			unproven = 0;
		}
	}
	return MIN_OF(known.end, code.size);
}

const struct code_reader x86_code_reader = {
	.jump_slot = R_X86_64_JUMP_SLOT,
	.global_data = R_X86_64_GLOB_DAT,
	.indirect = R_X86_64_IRELATIVE,
	.read_stub = read_stub,
	.shared_stub_size = shared_stub_size,
	.read_jump = read_jump,
	.function_size = function_size,
};
