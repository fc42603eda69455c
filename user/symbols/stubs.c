/* Names and sizes that symbol tables leave out, worked out from x86-64 code and its tables. */
#include "symbols/elf_symbols.h"

#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "symbols/frame_index.h"

#define MAX_TABLE_SIZE (16 << 20)
#define MAX_STUB_NAMES (16 << 20)
#define LAZY_STUB_SIZE 16
#define MAX_ENTRY_SIZE 64

static const u8 endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

static bool is_x86_64(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) && header.e_machine == EM_X86_64 &&
	       header.e_ident[EI_DATA] == ELFDATA2LSB;
}

static s64 read_s32(const u8 *bytes)
{
	s32 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The length of the instructions that only mark the target of a branch. */
static size_t skip_markers(const u8 *code)
{
	size_t at = memcmp(code, endbr64, sizeof(endbr64)) ? 0 : sizeof(endbr64);

	return at + (code[at] == 0xf2);
}

struct stub_reader {
	Elf *elf;
	Elf_Data *symbols, *names;
	struct map slots; /* from the address of a slot to the index of the symbol that fills it */
	struct symtab *table;
};

static int read_slots(struct stub_reader *reader, const char *section)
{
	Elf_Data *data = elf_file_section_data(reader->elf, section, MAX_TABLE_SIZE);
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
		u64 type = GELF_R_TYPE(relocation.r_info);
		struct map_entry *slot;

		if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
			continue;
		slot = map_insert(&reader->slots, relocation.r_offset);
		if (!slot)
			return -ENOMEM;
		slot->value = GELF_R_SYM(relocation.r_info);
	}
	return 0;
}

static int add_stub(struct stub_reader *reader, u64 address, const u8 *bytes, size_t size)
{
	u8 code[LAZY_STUB_SIZE] = { 0 };
	const struct map_entry *slot;
	char name[MAX_NAME_SIZE];
	GElf_Sym symbol;
	size_t at;

	memcpy(code, bytes, size);
	at = skip_markers(code);
	/* jmp *slot(%rip) */
	if (code[at] != 0xff || code[at + 1] != 0x25)
		return 0;
	slot = map_find(&reader->slots, address + at + 6 + (u64)read_s32(code + at + 2));
	if (!slot || !gelf_getsym(reader->symbols, (int)slot->value, &symbol) || !symbol.st_name ||
	    symbol.st_name >= reader->names->d_size || reader->table->names.count > MAX_STUB_NAMES)
		return 0;
	snprintf(name, sizeof(name), "%.*s@plt",
		 (int)MIN_OF(reader->names->d_size - symbol.st_name, sizeof(name) - sizeof("@plt")),
		 (const char *)reader->names->d_buf + symbol.st_name);
	return symtab_add(reader->table, address, size, RANK_GLOBAL, name, strlen(name));
}

static int add_section(struct stub_reader *reader, const char *name)
{
	Elf_Data *data = elf_file_section_data(reader->elf, name, MAX_TABLE_SIZE);
	GElf_Shdr header;
	int status = 0;
	size_t size;

	if (!data || !elf_file_section(reader->elf, name, &header))
		return 0;
	size = header.sh_entsize == 8 ? 8 : LAZY_STUB_SIZE;
	for (size_t at = 0; at + size <= data->d_size && !status; at += size)
		status = add_stub(reader, header.sh_addr + at, (u8 *)data->d_buf + at, size);
	return status;
}

int elf_symbols_add_stubs(Elf *elf, struct symtab *table)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	struct stub_reader reader = { .elf = elf, .table = table };
	int status;

	if (!is_x86_64(elf))
		return 0;
	reader.symbols = elf_file_section_data(elf, ".dynsym", MAX_TABLE_SIZE);
	reader.names = elf_file_section_data(elf, ".dynstr", MAX_TABLE_SIZE);
	if (!reader.symbols || !reader.names)
		return 0;
	status = read_slots(&reader, ".rela.plt");
	if (!status)
		status = read_slots(&reader, ".rela.dyn");
	for (size_t i = 0; i < ARRAY_SIZE(sections) && !status; i++)
		status = add_section(&reader, sections[i]);
	map_free(&reader.slots);
	symtab_sort(table);
	return status;
}

static int add_jump_target(const struct frame_index *index, struct symbol symbol,
			   struct symtab *table)
{
	u8 code[16];
	size_t at;

	if (symbol.size > sizeof(code) ||
	    !frame_index_bytes(index, symbol.start, code, sizeof(code)))
		return 0;
	at = skip_markers(code);
	if (code[at] == 0xe9)
		symbol.start += at + 5 + (u64)read_s32(code + at + 1);
	else if (code[at] == 0xeb)
		symbol.start += at + 2 + (u64)(s8)code[at + 1];
	else
		return 0;
	symbol.size = frame_index_size(index, symbol.start);
	return vec_push(&table->symbols, symbol);
}

/* A function has its first byte at least, and entry code is a few lines that call the `next`. */
static u32 certain_size(const struct symbol *symbol, u64 entry, u64 next)
{
	if (symbol->start == entry && next - entry <= MAX_ENTRY_SIZE)
		return (u32)(next - entry);
	return symbol->rank != RANK_LABEL;
}

int elf_symbols_complete(Elf *elf, int fd, bool follow_jumps, struct symtab *table)
{
	struct frame_index index = { .elf = elf, .fd = fd };
	size_t count = table->symbols.count;
	u64 sized = UINT64_MAX;
	GElf_Ehdr header;
	int status = 0;

	if (!count || !gelf_getehdr(elf, &header))
		return 0;
	frame_index_read(&index);
	for (size_t i = count; i--;) {
		struct symbol *symbol = &table->symbols.items[i];

		if (!symbol->size && symbol->start != sized)
			symbol->size = frame_index_size(&index, symbol->start)
					       ?: certain_size(symbol, header.e_entry, sized);
		if (symbol->size)
			sized = symbol->start;
	}
	if (!follow_jumps || !is_x86_64(elf))
		return 0;
	for (size_t i = 0; i < count && !status; i++)
		status = add_jump_target(&index, table->symbols.items[i], table);
	symtab_sort(table);
	return status;
}
