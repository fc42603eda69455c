#include "unwind/x86.h"

#include "unwind/cursor.h"

#define MAX_INSTRUCTION 15
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8

/*
 * What follows each opcode:
 *   .  nothing         m  ModRM            x  (invalid)   p  (a prefix)   r  (REX)
 *   b  1 byte          B  ModRM, 1 byte    w  2 bytes     e  3 bytes      d  4 bytes
 *   z  2 or 4 bytes    Z  ModRM, 2 or 4    v  2, 4 or 8   o  an address
 *   t  ModRM, and the operand of a test
 */
static const char ONE_BYTE_FORMS[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "rrrrrrrrrrrrrrrr"
				     "................"
				     "xxxmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "oooo....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbddxb...."
				     "p.pp..tt......mm";

static const char TWO_BYTE_FORMS[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmxxmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

/* An instruction's fields. Registers are by DWARF's numbers. */
struct encoding {
	u8 rex, map, opcode;
	bool is_vector, short_operand, short_address;
	u8 extension; /* ModRM's middle field, where it is part of the opcode */
	u8 reg;	      /* the same as a register */
	u8 rm;	      /* the other operand, if that is a register */
	u8 base;      /* or if it is memory, and has no index */
	s32 displacement;
	s64 immediate;
};

static u8 dwarf_number(u32 field, bool extended)
{
	static const u8 low[] = { DWARF_AX, DWARF_CX, DWARF_DX, DWARF_BX,
				  DWARF_SP, DWARF_BP, DWARF_SI, DWARF_DI };

	return extended ? (u8)(DWARF_R8 + (field & 7)) : low[field & 7];
}

static void read_prefixes(struct cursor *code, struct encoding *encoding)
{
	for (;;) {
		u8 byte = cursor_byte(code);
		char form = ONE_BYTE_FORMS[byte];

		encoding->opcode = byte;
		if (form != 'p' && form != 'r')
			return;
		encoding->rex = form == 'r' ? byte : 0;
		encoding->short_operand |= byte == 0x66;
		encoding->short_address |= byte == 0x67;
	}
}

/* Reads on through an escape, or a VEX, XOP or EVEX prefix. Gives the opcode's form. */
static char read_opcode(struct cursor *code, struct encoding *encoding)
{
	u8 first = encoding->opcode;

	if (first == 0x0f) {
		encoding->map = 1;
		if (!cursor_done(code) && (*code->at == 0x38 || *code->at == 0x3a))
			encoding->map = cursor_byte(code) == 0x38 ? 2 : 3;
	} else if (first == 0xc5 || first == 0xc4 || first == 0x62 ||
		   (first == 0x8f && !cursor_done(code) && *code->at & 0x18)) {
		u64 payload = cursor_unsigned(code, first == 0xc5 ? 1 : first == 0x62 ? 3 : 2);

		encoding->is_vector = true;
		encoding->map = first == 0xc5 ? 1 : payload & (first == 0x62 ? 7 : 31);
	} else {
		return ONE_BYTE_FORMS[first];
	}
	encoding->opcode = cursor_byte(code);
	if (encoding->map == 1)
		return TWO_BYTE_FORMS[encoding->opcode];
	if (encoding->map == 3 || encoding->map == 8)
		return 'B';
	return encoding->map == 10 ? 'Z' : 'm';
}

static void read_modrm(struct cursor *code, struct encoding *encoding)
{
	u8 modrm = cursor_byte(code), mode = modrm >> 6, field = modrm & 7;
	bool has_sib = mode != 3 && field == 4, plain = true;

	encoding->extension = modrm >> 3 & 7;
	encoding->reg = dwarf_number(encoding->extension, encoding->rex & REX_R);
	if (mode == 3) {
		encoding->rm = dwarf_number(field, encoding->rex & REX_B);
		return;
	}
	if (has_sib) {
		u8 sib = cursor_byte(code);

		field = sib & 7;
		plain = (sib >> 3 & 7) == 4 && !(encoding->rex & REX_X);
	}
	if (mode == 0 && field == 5) {
		encoding->base = has_sib ? X86_NO_REGISTER : X86_RIP;
		mode = 2;
	} else if (plain) {
		encoding->base = dwarf_number(field, encoding->rex & REX_B);
	}
	if (mode)
		encoding->displacement = (s32)cursor_signed(code, mode == 1 ? 1 : 4);
}

static u32 immediate_size(char form, const struct encoding *encoding)
{
	u32 operand = encoding->short_operand && !(encoding->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return encoding->rex & REX_W ? 8 : operand;
	case 'o':
		return encoding->short_address ? 4 : 8;
	case 't':
		return encoding->extension > 1 ? 0 : encoding->opcode & 1 ? operand : 1;
	default:
		return 0;
	}
}

static struct x86_instruction make(enum x86_operation operation, u8 reg, u8 base, s64 value)
{
	return (struct x86_instruction){ operation, 0, reg, base, (s32)value };
}

static struct x86_instruction bare(enum x86_operation operation, s64 value)
{
	return make(operation, X86_NO_REGISTER, X86_NO_REGISTER, value);
}

static struct x86_instruction writes(u8 reg)
{
	return make(X86_OTHER, reg, X86_NO_REGISTER, 0);
}

/* Without REX, the byte registers in the places of rsp, rbp, rsi and rdi are ah, ch, dh and bh. */
static struct x86_instruction writes_sized(const struct encoding *encoding, u8 reg, bool is_byte)
{
	static const u8 high[] = { [DWARF_SI] = DWARF_DX,
				   [DWARF_DI] = DWARF_BX,
				   [DWARF_BP] = DWARF_CX,
				   [DWARF_SP] = DWARF_AX };

	return writes(is_byte && !encoding->rex && reg >= DWARF_SI && reg <= DWARF_SP ? high[reg]
										      : reg);
}

static struct x86_instruction classify_move(const struct encoding *encoding)
{
	bool to_reg = encoding->opcode != 0x89;
	enum x86_operation operation = encoding->opcode == 0x8d ? X86_ADDRESS
				       : to_reg			? X86_LOAD
								: X86_STORE;

	if (!(encoding->rex & REX_W))
		return writes(to_reg ? encoding->reg : encoding->rm);
	if (encoding->rm == X86_NO_REGISTER)
		return make(operation, encoding->reg, encoding->base, encoding->displacement);
	return to_reg ? make(X86_ADDRESS, encoding->reg, encoding->rm, 0)
		      : make(X86_ADDRESS, encoding->rm, encoding->reg, 0);
}

/* add, or, adc, sbb, and, sub, xor and cmp, with a constant. */
static struct x86_instruction classify_arithmetic(const struct encoding *encoding)
{
	u8 which = encoding->extension;

	if (which == 7)
		return writes(X86_NO_REGISTER);
	if (encoding->rex & REX_W && encoding->opcode != 0x80 && (which == 0 || which == 5))
		return make(X86_ADDRESS, encoding->rm, encoding->rm,
			    which ? -encoding->immediate : encoding->immediate);
	return writes_sized(encoding, encoding->rm, encoding->opcode == 0x80);
}

static struct x86_instruction classify_ff(const struct encoding *encoding)
{
	switch (encoding->extension) {
	case 0:
	case 1:
		return writes(encoding->rm);
	case 2:
		return make(X86_CALL_INDIRECT, X86_NO_REGISTER, encoding->base, 0);
	case 4:
		return make(X86_JUMP_INDIRECT, X86_NO_REGISTER, encoding->base, 0);
	case 6:
		return make(X86_PUSH, encoding->rm, encoding->base, 0);
	default:
		return bare(X86_TRAP, 0);
	}
}

static struct x86_instruction classify_one_byte(const struct encoding *encoding)
{
	u8 opcode = encoding->opcode, named = dwarf_number(opcode, encoding->rex & REX_B);

	switch (opcode) {
	case 0x00 ... 0x37:
		return writes_sized(encoding, opcode & 2 ? encoding->reg : encoding->rm,
				    !(opcode & 1));
	case 0x50 ... 0x5f:
		return make(opcode < 0x58 ? X86_PUSH : X86_POP, named, X86_NO_REGISTER, 0);
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x8a:
		return writes_sized(encoding, encoding->reg, opcode == 0x8a);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return bare(X86_PUSH, 0);
	case 0x8f:
	case 0x9d:
		return make(X86_POP, encoding->rm, X86_NO_REGISTER, 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return bare(X86_BRANCH, encoding->immediate);
	case 0x80 ... 0x83:
		return classify_arithmetic(encoding);
	case 0x87:
		return writes(encoding->rm == DWARF_SP ? DWARF_SP : encoding->reg);
	case 0x89:
	case 0x8b:
	case 0x8d:
		return classify_move(encoding);
	case 0x90 ... 0x97:
		return named == DWARF_AX ? bare(X86_NOP, 0) : writes(named);
	case 0xb0 ... 0xbf:
		return writes_sized(encoding, named, opcode < 0xb8);
	case 0x88:
	case 0xc0 ... 0xc1:
	case 0xc6 ... 0xc7:
	case 0xd0 ... 0xd3:
		return writes_sized(encoding, encoding->rm, !(opcode & 1));
	case 0xc2 ... 0xc3:
		return bare(X86_RETURN, 0);
	case 0xc8:
		return writes(DWARF_SP);
	case 0xc9:
		return bare(X86_LEAVE, 0);
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
		return bare(X86_TRAP, 0);
	case 0xe8:
		return bare(X86_CALL, encoding->immediate);
	case 0xe9:
	case 0xeb:
		return bare(X86_JUMP, encoding->immediate);
	case 0xf7:
		return writes(encoding->extension / 2 == 1 ? encoding->rm : X86_NO_REGISTER);
	case 0xff:
		return classify_ff(encoding);
	default:
		return writes(X86_NO_REGISTER);
	}
}

static struct x86_instruction classify_two_byte(const struct encoding *encoding)
{
	switch (encoding->opcode) {
	case 0x0b:
	case 0xb9:
	case 0xff:
		return bare(X86_TRAP, 0);
	case 0x1f:
		return bare(X86_NOP, 0);
	case 0x40 ... 0x4f:
	case 0xaf:
	case 0xb6 ... 0xb8:
	case 0xbc ... 0xbf:
		return writes(encoding->reg);
	case 0x80 ... 0x8f:
		return bare(X86_BRANCH, encoding->immediate);
	default:
		return writes(X86_NO_REGISTER);
	}
}

struct x86_instruction x86_decode(const u8 *code, size_t size)
{
	struct cursor cursor = { code, code + MIN_OF(size, MAX_INSTRUCTION), false };
	struct encoding encoding = { .reg = X86_NO_REGISTER,
				     .rm = X86_NO_REGISTER,
				     .base = X86_NO_REGISTER };
	struct x86_instruction instruction = bare(X86_TRAP, 0);
	u32 immediate;
	char form;

	read_prefixes(&cursor, &encoding);
	form = read_opcode(&cursor, &encoding);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_modrm(&cursor, &encoding);
	immediate = immediate_size(form, &encoding);
	if (immediate)
		encoding.immediate = cursor_signed(&cursor, immediate);
	instruction.size = 1;
	if (cursor.failed || form == 'x')
		return instruction;
	if (encoding.is_vector || encoding.map > 1)
		instruction = writes(X86_NO_REGISTER);
	else
		instruction =
			encoding.map ? classify_two_byte(&encoding) : classify_one_byte(&encoding);
	instruction.size = (u8)(cursor.at - code);
	return instruction;
}
