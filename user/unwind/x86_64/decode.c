#include "unwind/x86_64/decode.h"

#include "base/cursor.h"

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

/*
 * Which general registers each opcode writes. A capital means one byte of the register.
 *   .  none                  r  ModRM's register      m  ModRM's other operand      x  both
 *   n  the one in the opcode     e  that and rax      a  rax       c  rcx           d  rdx
 *   s  those of string instructions                   ?  see rare_writes()
 */
static const char ONE_BYTE_WRITES[] = "MmRraa..MmRraa.."
				      "MmRraa..MmRraa.."
				      "MmRraa..MmRraa.."
				      "MmRraa.........."
				      "................"
				      "........nnnnnnnn"
				      "...r.....r.rssss"
				      "................"
				      "??.?..XxMmRrmr.m"
				      "?eeeeeeead.....a"
				      "aa..ssss..ssssss"
				      "NNNNNNNNnnnnnnnn"
				      "Mm....Mm??...a.."
				      "MmMm...a.......a"
				      "ccc.aa......aa.."
				      "......??......M?";

static const char TWO_BYTE_WRITES[] = "m?rr.?.........."
				      "..............?."
				      "............??.."
				      ".???............"
				      "rrrrrrrrrrrrrrrr"
				      "r..............."
				      "................"
				      "..............?."
				      "................"
				      "MMMMMMMMMMMMMMMM"
				      "..?.mm.....mmm?r"
				      "??rmrrrrr.?mrrrr"
				      "Xx...r.?nnnnnnnn"
				      ".......r........"
				      "................"
				      "................";

/* An instruction's fields. Registers are by DWARF's numbers. */
struct encoding {
	u8 rex, map, opcode;
	u8 repeat; /* the prefix 0xf2 or 0xf3, which also chooses among vector instructions */
	bool is_vector, short_operand, short_address, has_segment;
	u8 extension; /* ModRM's middle field, where it is part of the opcode */
	u8 reg;	      /* the same field, read as a register */
	u8 rm;	      /* the other operand, if that is a register */
	u8 base;      /* its base register, if it is in memory and has no index */
	u8 third;     /* the register that a vector prefix names */
	s32 displacement;
	s64 immediate;
};

static u8 dwarf_number(u32 field, bool extended)
{
	static const u8 low[] = { DWARF_AX, DWARF_CX, DWARF_DX, DWARF_BX,
				  DWARF_SP, DWARF_BP, DWARF_SI, DWARF_DI };

	return extended ? (u8)(DWARF_R8 + (field & 7)) : low[field & 7];
}

/* With a constant size the read is one load, and these two sizes are nearly all. */
static s64 read_signed(struct cursor *code, u32 size)
{
	if (size == 1)
		return cursor_signed(code, 1);
	return size == 4 ? cursor_signed(code, 4) : cursor_signed(code, size);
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
		encoding->has_segment |= byte == 0x64 || byte == 0x65;
		if (byte == 0xf2 || byte == 0xf3)
			encoding->repeat = byte;
	}
}

/* VEX, XOP and EVEX hold what REX and the other prefixes would, with most bits inverted. */
static void read_vector_prefix(struct cursor *code, struct encoding *encoding)
{
	static const u8 repeats[] = { 0, 0, 0xf3, 0xf2 };
	bool is_short = encoding->opcode == 0xc5, is_evex = encoding->opcode == 0x62;
	u8 first = cursor_byte(code), second = is_short ? first : cursor_byte(code);
	u8 third = (u8)~second >> 3 & 15;

	if (is_evex)
		cursor_byte(code);
	encoding->is_vector = true;
	encoding->map = is_short ? 1 : first & (is_evex ? 7 : 31);
	encoding->rex = (u8)~first >> 5 & (is_short ? REX_R : REX_R | REX_X | REX_B);
	encoding->repeat = repeats[second & 3];
	encoding->third = dwarf_number(third, third & 8);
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
		read_vector_prefix(code, encoding);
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
	bool has_sib = mode != 3 && field == 4;
	bool plain = !encoding->has_segment && !encoding->short_address;

	encoding->extension = modrm >> 3 & 7;
	encoding->reg = dwarf_number(encoding->extension, encoding->rex & REX_R);
	if (mode == 3) {
		encoding->rm = dwarf_number(field, encoding->rex & REX_B);
		return;
	}
	if (has_sib) {
		u8 sib = cursor_byte(code);

		field = sib & 7;
		plain &= (sib >> 3 & 7) == 4 && !(encoding->rex & REX_X);
	}
	if (mode == 0 && field == 5) {
		encoding->base = has_sib ? X86_NO_REGISTER : X86_RIP;
		mode = 2;
	} else if (plain) {
		encoding->base = dwarf_number(field, encoding->rex & REX_B);
	}
	if (mode)
		encoding->displacement = (s32)read_signed(code, mode == 1 ? 1 : 4);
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

/* Without REX, the byte registers in the places of rsp, rbp, rsi and rdi are ah, ch, dh and bh. */
static u16 byte_bit(const struct encoding *encoding, u8 reg)
{
	static const u8 high[] = { [DWARF_SI] = DWARF_DX,
				   [DWARF_DI] = DWARF_BX,
				   [DWARF_BP] = DWARF_CX,
				   [DWARF_SP] = DWARF_AX };

	return X86_BIT(!encoding->rex && reg >= DWARF_SI && reg <= DWARF_SP ? high[reg] : reg);
}

static u8 register_in_opcode(const struct encoding *encoding)
{
	return dwarf_number(encoding->opcode, encoding->rex & REX_B);
}

/* For opcodes that write several registers, or where a prefix or ModRM decides which. */
static u16 rare_writes(const struct encoding *encoding)
{
	const u16 ax = X86_BIT(DWARF_AX), cx = X86_BIT(DWARF_CX), dx = X86_BIT(DWARF_DX);
	u16 rm = encoding->map || encoding->opcode & 1 ? X86_BIT(encoding->rm)
						       : byte_bit(encoding, encoding->rm);
	u8 extension = encoding->extension;

	switch (encoding->map << 8 | encoding->opcode) {
	case 0x80 ... 0x83: /* all but cmp */
		return extension == 7 ? 0 : rm;
	case 0x90: /* nop, or xchg with r8 */
		return encoding->rex & REX_B ? ax | X86_BIT(DWARF_R8) : 0;
	case 0xc8 ... 0xc9: /* enter, leave */
		return X86_BIT(DWARF_SP) | X86_BIT(DWARF_BP);
	case 0xf6 ... 0xf7: /* test; not and neg; mul and div */
		return extension < 2 ? 0 : extension < 4 ? rm : ax | dx;
	case 0xff: /* inc, dec */
		return extension < 2 ? rm : 0;
	case 0x105: /* syscall */
		return ax | cx | X86_BIT(DWARF_R8 + 3);
	case 0x11e: /* rdssp */
		return encoding->repeat && extension == 1 ? rm : 0;
	case 0x12c ... 0x12d: /* conversions to an integer */
		return encoding->repeat ? X86_BIT(encoding->reg) : 0;
	case 0x17e: /* movd and movq */
		return encoding->repeat ? 0 : rm;
	case 0x1a2: /* cpuid */
		return ax | cx | dx | X86_BIT(DWARF_BX);
	case 0x1ae: /* rdfsbase, rdgsbase */
		return extension < 2 ? rm : 0;
	case 0x1b0: /* cmpxchg */
		return ax | byte_bit(encoding, encoding->rm);
	case 0x1b1:
		return ax | rm;
	case 0x1ba: /* bts, btr, btc */
		return extension > 4 ? rm : 0;
	case 0x1c7: /* cmpxchg16b; rdrand and its kin */
		return extension == 1 ? ax | dx : rm;
	default: /* rdtsc, xgetbv and the like */
		return ax | cx | dx;
	}
}

/* Few of the opcodes that have three bytes or a vector prefix write a general register. */
static u16 vector_writes(const struct encoding *encoding)
{
	u16 reg = X86_BIT(encoding->reg), third = X86_BIT(encoding->third);

	switch (encoding->map << 8 | encoding->opcode) {
	case 0x12c ... 0x12d: /* conversions to an integer */
	case 0x178 ... 0x179:
	case 0x52c ... 0x52d:
	case 0x578 ... 0x579:
		return encoding->repeat ? reg : 0;
	case 0x17e: /* movd, movq, movw */
	case 0x57e:
		return encoding->repeat ? 0 : X86_BIT(encoding->rm);
	case 0x150: /* movmskps, kmov, pextrw, pmovmskb */
	case 0x193:
	case 0x1c5:
	case 0x1d7:
	case 0x2e0 ... 0x2f2: /* cmpxadd, movbe, crc32, and bit manipulation */
	case 0x2f5:
	case 0x2f7:
	case 0x3f0:
	case 0xa10:
		return reg;
	case 0x2f3: /* blsr and its kin */
	case 0x901 ... 0x902:
		return third;
	case 0x2f6: /* mulx, adcx, adox */
		return reg | third;
	case 0x314 ... 0x317: /* pextr */
		return X86_BIT(encoding->rm);
	case 0x361: /* pcmpestri, pcmpistri */
	case 0x363:
		return X86_BIT(DWARF_CX);
	default:
		return 0;
	}
}

static u16 written_registers(const struct encoding *encoding)
{
	if (encoding->is_vector || encoding->map > 1)
		return vector_writes(encoding);
	switch ((encoding->map ? TWO_BYTE_WRITES : ONE_BYTE_WRITES)[encoding->opcode]) {
	case 'r':
		return X86_BIT(encoding->reg);
	case 'R':
		return byte_bit(encoding, encoding->reg);
	case 'm':
		return X86_BIT(encoding->rm);
	case 'M':
		return byte_bit(encoding, encoding->rm);
	case 'x':
		return X86_BIT(encoding->reg) | X86_BIT(encoding->rm);
	case 'X':
		return byte_bit(encoding, encoding->reg) | byte_bit(encoding, encoding->rm);
	case 'n':
		return X86_BIT(register_in_opcode(encoding));
	case 'N':
		return byte_bit(encoding, register_in_opcode(encoding));
	case 'e':
		return X86_BIT(register_in_opcode(encoding)) | X86_BIT(DWARF_AX);
	case 'a':
		return X86_BIT(DWARF_AX);
	case 'c':
		return X86_BIT(DWARF_CX);
	case 'd':
		return X86_BIT(DWARF_DX);
	case 's':
		return X86_BIT(DWARF_SI) | X86_BIT(DWARF_DI) | X86_BIT(DWARF_CX) |
		       ((encoding->opcode & 0xfe) == 0xac ? X86_BIT(DWARF_AX) : 0);
	case '?':
		return rare_writes(encoding);
	default:
		return 0;
	}
}

static struct x86_instruction make(enum x86_operation operation, u8 reg, u8 base, s64 value)
{
	return (struct x86_instruction){
		.operation = operation, .reg = reg, .base = base, .value = (s32)value
	};
}

static struct x86_instruction bare(enum x86_operation operation, s64 value)
{
	return make(operation, X86_NO_REGISTER, X86_NO_REGISTER, value);
}

/* In most opcodes with two operands, the second bit says which of them is the destination. */
static struct x86_instruction on_registers(enum x86_operation operation,
					   const struct encoding *encoding)
{
	if (encoding->rm == X86_NO_REGISTER)
		return bare(X86_OTHER, 0);
	return encoding->opcode & 2 ? make(operation, encoding->reg, encoding->rm, 0)
				    : make(operation, encoding->rm, encoding->reg, 0);
}

static struct x86_instruction add_constant(u8 reg, s64 value)
{
	return reg == X86_NO_REGISTER ? bare(X86_OTHER, 0) : make(X86_ADDRESS, reg, reg, value);
}

/* Arithmetic on a word of memory, an exchange with one, or a store of a constant. */
static bool modifies_memory(const struct encoding *encoding)
{
	u8 opcode = encoding->opcode;

	return encoding->rm == X86_NO_REGISTER &&
	       ((opcode < 0x38 && (opcode & 7) == 1) || opcode == 0x87 || opcode == 0xc7 ||
		((opcode == 0x81 || opcode == 0x83) && encoding->extension != 7));
}

/* What an instruction does if its operands have 64 bits, and so may be addresses. */
static struct x86_instruction classify_wide(const struct encoding *encoding)
{
	if (modifies_memory(encoding))
		return make(X86_MODIFY, X86_NO_REGISTER, encoding->base, encoding->displacement);
	switch (encoding->opcode) {
	case 0x01:
	case 0x03:
	case 0x29:
	case 0x2b:
		return on_registers(X86_ADJUST, encoding);
	case 0x05:
		return add_constant(DWARF_AX, encoding->immediate);
	case 0x2d:
		return add_constant(DWARF_AX, -encoding->immediate);
	case 0x39:
	case 0x3b:
		return on_registers(X86_COMPARE, encoding);
	case 0x81:
	case 0x83:
		if (encoding->extension != 0 && encoding->extension != 5)
			return bare(X86_OTHER, 0);
		return add_constant(encoding->rm, encoding->extension ? -encoding->immediate
								      : encoding->immediate);
	case 0x87:
		return on_registers(X86_EXCHANGE, encoding);
	case 0x89:
	case 0x8b:
		if (encoding->rm != X86_NO_REGISTER)
			return on_registers(X86_ADDRESS, encoding);
		return make(encoding->opcode == 0x8b ? X86_LOAD : X86_STORE, encoding->reg,
			    encoding->base, encoding->displacement);
	case 0x8d:
		return make(X86_ADDRESS, encoding->reg, encoding->base, encoding->displacement);
	case 0x91 ... 0x97:
		return make(X86_EXCHANGE, register_in_opcode(encoding), DWARF_AX, 0);
	default:
		return bare(X86_OTHER, 0);
	}
}

static struct x86_instruction classify_ff(const struct encoding *encoding)
{
	switch (encoding->extension) {
	case 0:
	case 1:
		return bare(X86_OTHER, 0);
	case 2:
		return make(X86_CALL_INDIRECT, encoding->rm, encoding->base, 0);
	case 4:
		return make(X86_JUMP_INDIRECT, encoding->rm, encoding->base, 0);
	case 6:
		return make(X86_PUSH, encoding->rm, encoding->base, 0);
	default:
		return bare(X86_TRAP, 0);
	}
}

static struct x86_instruction classify_one_byte(const struct encoding *encoding)
{
	u8 opcode = encoding->opcode;

	switch (opcode) {
	case 0x50 ... 0x5f:
		return make(opcode < 0x58 ? X86_PUSH : X86_POP, register_in_opcode(encoding),
			    X86_NO_REGISTER, 0);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return bare(X86_PUSH, 0);
	case 0x8f:
	case 0x9d:
		return make(X86_POP, encoding->rm, X86_NO_REGISTER, 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return bare(opcode == 0x75 ? X86_BRANCH_UNLESS_EQUAL : X86_BRANCH,
			    encoding->immediate);
	case 0x90:
		return bare(encoding->rex & REX_B ? X86_OTHER : X86_NOP, 0);
	case 0xc2 ... 0xc3:
		return bare(X86_RETURN, 0);
	case 0xc8: /* The third byte is for nested procedures. */
		return bare(encoding->immediate >> 16 ? X86_OTHER : X86_ENTER, encoding->immediate);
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
	case 0xff:
		return classify_ff(encoding);
	default:
		return encoding->rex & REX_W ? classify_wide(encoding) : bare(X86_OTHER, 0);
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
	case 0x80 ... 0x8f:
		return bare(encoding->opcode == 0x85 ? X86_BRANCH_UNLESS_EQUAL : X86_BRANCH,
			    encoding->immediate);
	default:
		return bare(X86_OTHER, 0);
	}
}

void x86_decode_into(struct x86_instruction *instruction, const u8 *code, size_t size)
{
	struct cursor cursor = { code, code + MIN_OF(size, X86_MAX_SIZE), false };
	struct encoding encoding = { .reg = X86_NO_REGISTER,
				     .rm = X86_NO_REGISTER,
				     .base = X86_NO_REGISTER,
				     .third = X86_NO_REGISTER };
	u32 immediate;
	char form;

	read_prefixes(&cursor, &encoding);
	form = read_opcode(&cursor, &encoding);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_modrm(&cursor, &encoding);
	immediate = immediate_size(form, &encoding);
	if (immediate)
		encoding.immediate = read_signed(&cursor, immediate);
	if (cursor.failed || form == 'x') {
		*instruction = bare(X86_TRAP, 0);
		instruction->size = 1;
		return;
	}
	if (encoding.is_vector || encoding.map > 1)
		*instruction = bare(X86_OTHER, 0);
	else
		*instruction =
			encoding.map ? classify_two_byte(&encoding) : classify_one_byte(&encoding);
	instruction->writes = written_registers(&encoding);
	instruction->size = (u8)(cursor.at - code);
}
