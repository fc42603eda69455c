#include "unwind/arm64/decode.h"

static inline u32 bits(u32 word, u32 low, u32 count)
{
	return word >> low & ((1U << count) - 1);
}

static inline s64 signed_bits(u32 word, u32 low, u32 count)
{
	return (s32)(word << (32 - low - count)) >> (32 - count);
}

/* For an operand in which 31 is the zero register. */
static inline u8 general(u32 number)
{
	return number == 31 ? NO_REGISTER : (u8)number;
}

static inline u32 bit_of(u32 number)
{
	return number < NO_REGISTER ? 1U << number : 0;
}

static void decode_move_wide(struct a64_instruction *out, u32 word)
{
	u32 shift = 16 * bits(word, 21, 2), kind = bits(word, 29, 2);
	u64 value = (u64)bits(word, 5, 16) << shift;

	out->operation = kind == 3 ? A64_INSERT : A64_CONSTANT;
	if (kind == 3) {
		out->second = (u8)shift;
		out->value = bits(word, 5, 16);
		return;
	}
	value = kind ? value : ~value;
	out->value = word >> 31 ? (s64)value : (s64)(u32)value;
}

static void decode_with_immediate(struct a64_instruction *out, u32 word)
{
	u32 group = bits(word, 23, 3), kind = bits(word, 29, 2);
	bool sets_flags = group == 2 ? kind & 1 : group == 4 && kind == 3;

	/* Additions and logical operations can set sp, unless they set the flags. */
	if (group >= 2 && group <= 4 && !sets_flags)
		out->first = (u8)bits(word, 0, 5);
	out->written = bit_of(out->first);
	if (!out->written)
		return;
	if (group == 2 && word >> 31) {
		out->operation = A64_ADD;
		out->value = (s64)bits(word, 10, 12) << 12 * bits(word, 22, 1);
		out->value *= kind & 2 ? -1 : 1;
	} else if (group == 5) {
		decode_move_wide(out, word);
	} else if (group < 2 && word >> 31) {
		out->operation = A64_PAGE;
		out->value = (signed_bits(word, 5, 19) * 4 + kind) * 4096;
	}
}

static void decode_with_registers(struct a64_instruction *out, u32 word)
{
	u32 second = bits(word, 16, 5);

	/* Conditional comparisons have their flags where others name a result. */
	if ((word & 0x1fe00000) == 0x1a400000)
		return;
	/* Of these, only an addition of an extended register can name sp. */
	if ((word & 0x3fe00000) == 0x0b200000)
		out->first = (u8)bits(word, 0, 5);
	out->written = bit_of(out->first);
	if (!out->written || second == 31)
		return;
	if ((word & 0xffe0ffe0) == 0xaa0003e0) {
		out->operation = A64_ADD;
		out->base = (u8)second;
	} else if ((word & 0xbfe0fc00) == 0x8b206000 ||
		   ((word & 0xbfe0fc00) == 0x8b000000 && out->base != 31)) {
		out->operation = A64_ADD_REGISTER;
		out->second = (u8)second;
		out->value = bits(word, 30, 1) ? -1 : 1;
	}
}

static void decode_pair(struct a64_instruction *out, u32 word)
{
	bool is_vector = bits(word, 26, 1), loads = bits(word, 22, 1);
	u32 size = bits(word, 30, 2), mode = bits(word, 23, 2);
	/* stgp, which also stores a tag, counts in granules of 16 bytes. */
	u32 scale = is_vector ? 4U << size : size == 1 && !loads ? 16 : size == 2 ? 8 : 4;
	s64 offset = signed_bits(word, 15, 7) * scale;

	out->update = mode & 1 ? (s32)offset : 0;
	out->value = mode == 1 ? 0 : offset;
	if (is_vector)
		return;
	out->second = general(bits(word, 10, 5));
	out->written = loads ? bit_of(out->first) | bit_of(out->second) : 0;
	if (size == 2)
		out->operation = loads ? A64_LOAD : A64_STORE;
}

static void decode_single(struct a64_instruction *out, u32 word)
{
	u32 size = bits(word, 30, 2), kind = bits(word, 22, 2), mode = bits(word, 10, 2);
	bool is_scaled = bits(word, 24, 1), is_indexed = !is_scaled && bits(word, 21, 1);
	bool is_atomic = is_indexed && mode != 2, is_prefetch = size == 3 && kind == 2;

	if (is_scaled) {
		out->value = (s64)bits(word, 10, 12) << size;
	} else if (!is_indexed) {
		out->update = mode & 1 ? (s32)signed_bits(word, 12, 9) : 0;
		out->value = mode == 1 ? 0 : signed_bits(word, 12, 9);
	}
	if (bits(word, 26, 1))
		return;
	out->written = is_atomic || (kind && !is_prefetch) ? bit_of(out->first) : 0;
	if (size != 3 || kind > 1 || is_atomic)
		return;
	if (!is_indexed) {
		out->operation = kind ? A64_LOAD : A64_STORE;
	} else if (kind && bits(word, 16, 5) != 31) {
		out->operation = A64_LOAD_INDEXED;
		out->second = (u8)bits(word, 16, 5);
	}
}

/* ld1 to ld4 and st1 to st4, with which assembly may push and pop vector registers. */
static void decode_structures(struct a64_instruction *out, u32 word)
{
	static const u8 counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };

	if (!bits(word, 23, 1))
		return;
	if (bits(word, 24, 1) || bits(word, 16, 5) != 31)
		out->written = 1U << out->base;
	else
		out->update = counts[bits(word, 12, 4)] * (bits(word, 30, 1) ? 16 : 8);
}

static void decode_memory(struct a64_instruction *out, u32 word)
{
	u32 group = bits(word, 28, 2);

	if (group == 2) {
		decode_pair(out, word);
	} else if (group == 3) {
		decode_single(out, word);
	} else if (bits(word, 26, 1)) {
		if (!group)
			decode_structures(out, word);
	} else if (group == 1 ? word >> 24 != 0xd8 : bits(word, 22, 1)) {
		/* A literal, or a load that is ordered or exclusive. */
		out->written = bit_of(out->first);
	} else if (!group) {
		out->written = bit_of(general(bits(word, 16, 5)));
	}
}

static void decode_hint(struct a64_instruction *out, u32 word)
{
	u32 hint = bits(word, 5, 7);

	if (!hint) {
		out->operation = A64_PADDING;
	} else if (hint >= 24 && hint <= 27) {
		out->operation = A64_SIGN;
	} else if ((hint & ~6U) == 32) {
		out->operation = A64_LANDING;
		out->value = bits(hint, 1, 2);
	}
}

static void decode_through_register(struct a64_instruction *out, u32 word)
{
	static const u8 operations[8] = { A64_JUMP_REGISTER, A64_CALL_REGISTER, A64_RETURN,
					  A64_TRAP,	     A64_TRAP,		A64_TRAP,
					  A64_TRAP,	     A64_TRAP };

	out->operation = operations[bits(word, 21, 3)];
	/* retaa and retab check the signature of x30, and do not name it. */
	if (out->operation == A64_RETURN && bits(word, 11, 1))
		out->base = DWARF_LR;
}

static void decode_control(struct a64_instruction *out, u32 word)
{
	if ((word & 0x7c000000) == 0x14000000) {
		out->operation = word >> 31 ? A64_CALL : A64_JUMP;
		out->value = signed_bits(word, 0, 26) * INSTRUCTION_SIZE;
	} else if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) {
		out->operation = A64_BRANCH;
		out->value = signed_bits(word, 5, 19) * INSTRUCTION_SIZE;
	} else if ((word & 0x7e000000) == 0x36000000) {
		out->operation = A64_BRANCH;
		out->value = signed_bits(word, 5, 14) * INSTRUCTION_SIZE;
	} else if ((word & 0xfe1f0000) == 0xd61f0000) {
		decode_through_register(out, word);
	} else if ((word & 0xfffff01f) == 0xd503201f) {
		decode_hint(out, word);
	} else if (word >> 24 == 0xd5) {
		out->written = bits(word, 21, 1) ? bit_of(out->first) : 0;
	} else if ((word & 0xffe0001f) == A64_SVC) {
		out->written = 1U << DWARF_X0;
	} else {
		out->operation = A64_TRAP;
	}
	if (a64_is_call(out))
		out->written = 1U << DWARF_LR;
}

/* Of the vector instructions, only conversions and moves of an element set a general register. */
static bool vector_sets_general(u32 word)
{
	u32 opcode = bits(word, 16, 3);

	if ((word & 0x5f20fc00) == 0x1e200000)
		return opcode != 2 && opcode != 3 && opcode != 7;
	return (word & 0xbfe0ec00) == 0x0e002c00;
}

struct a64_instruction a64_decode(u32 word)
{
	struct a64_instruction out = { .first = general(bits(word, 0, 5)),
				       .second = NO_REGISTER,
				       .base = (u8)bits(word, 5, 5) };
	u32 group = bits(word, 25, 4);

	if ((group & 5) == 4)
		decode_memory(&out, word);
	else if ((group & 14) == 8)
		decode_with_immediate(&out, word);
	else if ((group & 14) == 10)
		decode_control(&out, word);
	else if ((group & 7) == 5)
		decode_with_registers(&out, word);
	else if ((group & 7) == 7)
		out.written = vector_sets_general(word) ? bit_of(out.first) : 0;
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl and addpl, by the size of a vector */
		out.written = 1U << bits(word, 0, 5);
	else if (group != 2 && (group || !(word >> 31))) /* neither SVE nor SME */
		out.operation = A64_TRAP;
	return out;
}
