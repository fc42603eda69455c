#include "unwind/cfi.h"

#include <dwarf.h>

#include "unwind/cfi_state.h"

/* Says that the return address has been signed, or is no longer. It takes no operand. */
#define CFA_NEGATE_RA_STATE 0x2d
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c

#define MAX_CIE_SIZE 256
#define MAX_REMEMBERED 16
#define MAX_FRAMELESS_SIZE (64U << 10)
/* Checking empty CFI costs a read for each function, which is too slow for a larger section. */
#define MAX_CHECKED_SECTION (512U << 10)

/* What several FDEs, each of which describes a function, have in common. */
struct cie {
	const struct unwind_cpu *cpu;
	const u8 *source;
	bool usable, has_augmentation_data, is_signal_frame;
	u8 pointer_encoding;
	u64 code_factor, data_factor, ra_column;
	struct cfi_state initial;
};

struct parser {
	const struct image *image;
	struct table_builder *builder;
	struct image_bytes section;
	bool is_debug_frame;
	bool size_unknown; /* if so, the section ends at its first empty entry */
	struct cie recent[8];
	u32 cies_parsed;
};

/* The state while the instructions of one CIE or FDE are run. */
struct program {
	const struct cie *cie;
	struct cursor code;
	struct cfi_state state;
	struct cfi_state *remembered;
	u32 remembered_count;
	bool has_epilogue; /* it has taken back something that it had said */
};

static u64 read_number(struct cursor *cursor, u8 encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return (u64)cursor_signed(cursor, 4);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(cursor, 8);
	case DW_EH_PE_sdata2:
		return (u64)cursor_signed(cursor, 2);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_sleb128:
		return (u64)cursor_sleb(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

static u64 read_pointer(struct cursor *cursor, u8 encoding, const struct image_bytes *section)
{
	u64 here = section->address + (u64)(cursor->at - section->data);
	u64 value = read_number(cursor, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & 0xf0)
		cursor->failed = true;
	return value;
}

static enum cfi_column column_of(const struct cie *cie, u64 number)
{
	if (number == cie->ra_column)
		return COLUMN_RA;
	return number < MAX_REGISTERS ? cie->cpu->cfi_columns[number] : COLUMN_IGNORED;
}

static s64 read_factored(struct program *program, bool is_signed)
{
	return (s64)(cursor_leb128(&program->code, is_signed) * program->cie->data_factor);
}

static struct cursor read_block(struct cursor *cursor)
{
	return cursor_take(cursor, cursor_uleb(cursor));
}

/* Runs an instruction whose first operand is the register that it gives a place. */
static void set_place(struct program *program, u8 operation, u64 number)
{
	enum cfi_column column = column_of(program->cie, number);
	struct cfi_place place = { .kind = PLACE_UNSUPPORTED };
	u64 other;

	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		place = cfi_place_at(
			PLACE_AT_CFA, 0,
			read_factored(program, operation == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		place = cfi_place_at(PLACE_AT_CFA, 0,
				     (s64)(0 - (u64)read_factored(program, false)));
		break;
	case DW_CFA_restore_extended:
		place = program->cie->initial.places[column];
		program->has_epilogue = true;
		break;
	case DW_CFA_undefined:
		place.kind = PLACE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		place.kind = PLACE_UNCHANGED;
		break;
	case DW_CFA_register:
		other = cursor_uleb(&program->code);
		place.kind = other < MAX_REGISTERS ? PLACE_IN_REGISTER : PLACE_UNSUPPORTED;
		place.base = (u8)other;
		break;
	case DW_CFA_expression:
		place = cfi_place_from_expression(read_block(&program->code));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		if (!read_factored(program, operation == DW_CFA_val_offset_sf))
			place.kind = PLACE_IS_CFA;
		break;
	case DW_CFA_val_expression:
		read_block(&program->code);
		break;
	default:
		program->code.failed = true;
	}
	cfi_state_set_place(&program->state, column, place);
}

/* Runs one instruction. Gives how far it advances, in units of the code factor. */
static inline __attribute__((always_inline)) u64 execute(struct program *program)
{
	struct cfi_state *state = &program->state;
	struct cursor *code = &program->code;
	u8 operation = cursor_byte(code);

	switch (operation & 0xc0 ? operation & 0xc0 : operation) {
	case DW_CFA_advance_loc:
		return operation & 0x3f;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return cursor_unsigned(code, 1U << (operation - DW_CFA_advance_loc1));
	case DW_CFA_offset:
		cfi_state_set_place(state, column_of(program->cie, operation & 0x3f),
				    cfi_place_at(PLACE_AT_CFA, 0, read_factored(program, false)));
		break;
	case DW_CFA_restore:
		set_place(program, DW_CFA_restore_extended, operation & 0x3f);
		break;
	case DW_CFA_nop:
		break;
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		state->ra_is_signed = !state->ra_is_signed;
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_def_cfa:
		state->cfa_kind = CFA_OFFSET;
		state->cfa_register = cursor_uleb(code);
		state->cfa_offset = (s64)cursor_uleb(code);
		break;
	case DW_CFA_def_cfa_sf:
		state->cfa_kind = CFA_OFFSET;
		state->cfa_register = cursor_uleb(code);
		state->cfa_offset = read_factored(program, true);
		break;
	case DW_CFA_def_cfa_register:
		state->cfa_register = cursor_uleb(code);
		if (state->cfa_kind != CFA_OFFSET)
			state->cfa_kind = CFA_UNSUPPORTED;
		break;
	case DW_CFA_def_cfa_offset:
		state->cfa_offset = (s64)cursor_uleb(code);
		break;
	case DW_CFA_def_cfa_offset_sf:
		state->cfa_offset = read_factored(program, true);
		break;
	case DW_CFA_def_cfa_expression:
		cfi_state_set_cfa(state, read_block(code));
		break;
	case DW_CFA_remember_state:
		if (program->remembered_count < MAX_REMEMBERED)
			program->remembered[program->remembered_count++] = *state;
		else
			code->failed = true;
		break;
	case DW_CFA_restore_state:
		if (program->remembered_count)
			*state = program->remembered[--program->remembered_count];
		else
			code->failed = true;
		break;
	default:
		set_place(program, operation, cursor_uleb(code));
	}
	return 0;
}

/* Splits off the next CIE or FDE. `wide` says that its offsets have 64 bits. */
static struct cursor read_entry(struct cursor *cursor, bool *wide)
{
	u64 size = cursor_unsigned(cursor, 4);

	*wide = size == UINT32_MAX;
	return cursor_take(cursor, *wide ? cursor_unsigned(cursor, 8) : size);
}

/* Gives false for a CIE; for an FDE, where in the section its CIE is. */
static bool read_cie_offset(const struct parser *parser, struct cursor *entry, bool wide,
			    u64 *offset)
{
	u64 here = (u64)(entry->at - parser->section.data);
	u64 id = cursor_unsigned(entry, wide && parser->is_debug_frame ? 8 : 4);

	*offset = parser->is_debug_frame ? id : here - id;
	return id != (!parser->is_debug_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX);
}

static bool parse_augmentation(struct cie *cie, const char *letters, struct cursor *entry)
{
	struct cursor data;

	if (*letters != 'z')
		return !*letters;
	cie->has_augmentation_data = true;
	data = read_block(entry);
	while (*++letters) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_byte(&data);
		else if (*letters == 'P')
			read_number(&data, cursor_byte(&data));
		else if (*letters == 'L')
			cursor_byte(&data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		/* These name the key that signs return addresses, and say that a frame is tagged.
		 */
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data.failed;
}

static bool parse_cie(const struct parser *parser, struct cie *cie)
{
	struct cursor rest = { cie->source, parser->section.data + parser->section.size, false };
	struct cfi_state remembered[MAX_REMEMBERED];
	struct program program = { .cie = cie, .remembered = remembered };
	struct cursor *entry = &program.code;
	const char *letters;
	u64 unused;
	u8 version;
	bool wide;

	*entry = read_entry(&rest, &wide);
	if (entry->end - entry->at > MAX_CIE_SIZE || read_cie_offset(parser, entry, wide, &unused))
		return false;
	version = cursor_byte(entry);
	letters = (const char *)entry->at;
	while (cursor_byte(entry))
		;
	/* Version 4 states the sizes of an address and of a segment selector. */
	if (version == 4 ? cursor_unsigned(entry, 2) != 8 : version != 1 && version != 3)
		return false;
	cie->code_factor = cursor_uleb(entry);
	cie->data_factor = (u64)cursor_sleb(entry);
	cie->ra_column = version == 1 ? cursor_byte(entry) : cursor_uleb(entry);
	if (entry->failed || cie->code_factor > UINT32_MAX ||
	    !parse_augmentation(cie, letters, entry))
		return false;
	program.state.ra_register = (u8)MIN_OF(cie->ra_column, UINT8_MAX);
	while (!cursor_done(entry) && !entry->failed)
		execute(&program);
	cie->initial = program.state;
	return !entry->failed;
}

static const struct cie *find_cie(struct parser *parser, u64 offset)
{
	struct cie *cie;

	if (offset >= parser->section.size)
		return NULL;
	for (cie = parser->recent; cie < parser->recent + ARRAY_SIZE(parser->recent); cie++)
		if (cie->source == parser->section.data + offset)
			return cie->usable ? cie : NULL;
	cie = &parser->recent[parser->cies_parsed++ % ARRAY_SIZE(parser->recent)];
	*cie = (struct cie){ .cpu = parser->builder->cpu, .source = parser->section.data + offset };
	cie->usable = parse_cie(parser, cie);
	return cie->usable ? cie : NULL;
}

static void run_fde(struct program *program, u32 start, u32 end, struct table_builder *builder)
{
	const struct unwind_cpu *cpu = builder->cpu;
	struct span function = { start, end };

	while (start < end && !cursor_done(&program->code)) {
		u64 advance = execute(program) * program->cie->code_factor;

		if (program->code.failed) {
			table_builder_add(builder, start, end, STOP_RULE);
			return;
		}
		if (advance) {
			u32 next = (u32)MIN_OF(start + advance, end);

			cpu->add_cfi_row(&program->state, start, next, builder);
			start = next;
		}
	}
	if (cpu->has_coarse_cfi && !program->has_epilogue && program->state.cfa_offset &&
	    start > function.start && vec_push(&builder->coarse, function))
		builder->status = -ENOMEM;
	/* During its system call, the trampoline's pc is just past its end. */
	if (program->cie->is_signal_frame && cpu->is_sigreturn &&
	    cpu->is_sigreturn(&program->state))
		table_builder_add(builder, start, end + 1, cpu->signal_rule);
	else if (start < end)
		cpu->add_cfi_row(&program->state, start, end, builder);
}

static bool has_only_nops(struct cursor code)
{
	while (!cursor_done(&code))
		if (cursor_byte(&code) != DW_CFA_nop)
			return false;
	return true;
}

/* An assembler moves a function's first directives into the CIE, so empty CFI may have some. */
static bool says_nothing(const struct cie *cie)
{
	const struct cfi_state *state = &cie->initial;
	bool in_register = cie->cpu->entry_rule.flags & RULE_RA_IN_OTHER;

	return !cie->is_signal_frame && state->cfa_kind == CFA_OFFSET &&
	       state->cfa_register == cie->cpu->entry_rule.cfa_register &&
	       state->cfa_offset == cie->cpu->entry_rule.cfa_offset &&
	       state->places[COLUMN_RA].kind == (in_register ? PLACE_UNCHANGED : PLACE_AT_CFA);
}

/*
 * Naked functions, and assembly with only .cfi_startproc and .cfi_endproc, claim to have no frame.
 * Where that is wrong, the analysis of code does better.
 */
static bool hides_frame(const struct parser *parser, const struct cie *cie, u32 start, u32 end)
{
	return parser->section.size <= MAX_CHECKED_SECTION && says_nothing(cie) &&
	       cie->cpu->makes_frame(parser->image, start, end);
}

static void add_fde(struct parser *parser, const struct cie *cie, struct cursor entry)
{
	struct cfi_state remembered[MAX_REMEMBERED];
	u64 address = read_pointer(&entry, cie->pointer_encoding, &parser->section);
	u64 size = read_number(&entry, cie->pointer_encoding);
	u32 start, end;
	bool is_bare;

	if (cie->has_augmentation_data)
		read_block(&entry);
	/* Linkers leave the FDEs of discarded functions at address 0. */
	if (entry.failed || !address ||
	    !image_locate_code(parser->image, address, size, &start, &end))
		return;
	is_bare = has_only_nops(entry);
	/* No function this large leaves the stack alone: it is generated code with empty CFI. */
	if (is_bare && end - start > MAX_FRAMELESS_SIZE)
		return;
	if (address == parser->image->header.e_entry && image_is_program(parser->image))
		table_builder_add(parser->builder, start, end, ROOT_RULE);
	else if (is_bare && start && cie->cpu->is_context_start(parser->image, start, end))
		table_builder_add(parser->builder, start - 1, end, CONTEXT_ROOT_RULE);
	else if (!is_bare || !hides_frame(parser, cie, start, end))
		run_fde(&(struct program){ cie, entry, cie->initial, remembered, 0, false }, start,
			end, parser->builder);
}

static void add_section(struct parser *parser)
{
	const struct image_bytes *section = &parser->section;
	struct cursor rest = { section->data, section->data + section->size, false };

	while (!cursor_done(&rest) && !parser->builder->status) {
		const struct cie *cie;
		u64 offset;
		bool wide;
		struct cursor entry = read_entry(&rest, &wide);

		if (cursor_done(&entry) && parser->size_unknown)
			break;
		if (!read_cie_offset(parser, &entry, wide, &offset) || entry.failed)
			continue;
		cie = find_cie(parser, offset);
		if (cie)
			add_fde(parser, cie, entry);
	}
	table_builder_end_layer(parser->builder);
}

static bool find_by_header(const struct image *image, struct image_bytes *section)
{
	struct image_bytes header;
	struct cursor cursor;
	u64 address;

	if (!image->eh_frame_hdr || !image_read_address(image, image->eh_frame_hdr, 12, &header) ||
	    header.size < 8 || header.data[0] != 1)
		return false;
	cursor = (struct cursor){ header.data + 4, header.data + header.size, false };
	address = read_pointer(&cursor, header.data[1], &header);
	return !cursor.failed && image_read_address(image, address, IMAGE_MAX_READ, section);
}

/* For a static program without section headers. */
static bool find_by_content(const struct image *image, const struct unwind_cpu *cpu,
			    struct image_bytes *section)
{
	u64 budget = IMAGE_MAX_READ;

	for (u32 i = 0; i < image->segment_count && !image->header.e_shnum; i++) {
		const u8 *found;

		if (!image_read_address(image, image->segments[i].address, budget, section))
			continue;
		budget -= section->size;
		found = memmem(section->data, section->size, cpu->first_cie,
			       sizeof(cpu->first_cie));
		if (found) {
			size_t skipped = (size_t)(found - section->data);

			*section = (struct image_bytes){ found, section->size - skipped,
							 section->address + skipped };
			return true;
		}
	}
	return false;
}

void cfi_add_eh_frame(const struct image *image, struct table_builder *builder)
{
	struct parser parser = { .image = image, .builder = builder };

	parser.size_unknown = !image_read_section(image, image->elf, ".eh_frame", &parser.section);
	if (!parser.size_unknown || find_by_header(image, &parser.section) ||
	    find_by_content(image, builder->cpu, &parser.section))
		add_section(&parser);
}

void cfi_add_debug_frame(const struct image *image, Elf *elf, struct table_builder *builder)
{
	struct parser parser = { .image = image, .builder = builder, .is_debug_frame = true };

	if (image_read_section(image, elf, ".debug_frame", &parser.section))
		add_section(&parser);
}
