#include "symbols/stubs.h"

#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "binaries/elf_file.h"

#define MAX_TABLE_SIZE (16 << 20)
#define MAX_STUB_NAMES (16 << 20)
#define SUFFIX "@plt"
#define SHARED_STUB_NAME "retpoline" SUFFIX

static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct stub {
	u64 address, size;
	u64 symbol;   /* the target's index in .dynsym, or 0 */
	u64 resolver; /* or else the address of the function that chooses the target, or 0 */
	u64 slot;
};

struct stub_reader {
	Elf *elf;
	const struct code_reader *cpu;
	Elf_Data *dynamic_symbols, *dynamic_names;
	const struct symtab *symbols;
	size_t symbol_tables;
	VEC(struct stub) stubs;
	struct map
		slots; /* from the address of a slot to the index of the first stub that uses it */
	struct symtab *table;
};

bool stubs_are_in_section(Elf *elf, const GElf_Shdr *header)
{
	const char *name = elf_file_section_name(elf, header);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (!strcmp(name, sections[i]))
			return true;
	return false;
}

static int add_stub(struct stub_reader *reader, struct stub stub)
{
	struct stub *previous =
		reader->stubs.count ? &reader->stubs.items[reader->stubs.count - 1] : NULL;
	struct map_entry *entry;

	if (previous && stub.address - previous->address < previous->size)
		previous->size = stub.address - previous->address;
	if (!map_find(&reader->slots, stub.slot)) {
		entry = map_insert(&reader->slots, stub.slot);
		if (!entry)
			return -ENOMEM;
		entry->value = reader->stubs.count;
	}
	return vec_push(&reader->stubs, stub);
}

/* Linkers write stubs of 8, 16 or 32 bytes and rarely say which, so each ends at the next one. */
static int find_stubs(struct stub_reader *reader, const char *section)
{
	Elf_Data *data = elf_file_section_data(reader->elf, section, MAX_TABLE_SIZE);
	GElf_Shdr header;
	int status = 0;
	size_t shared;

	if (!data || !elf_file_section(reader->elf, section, &header))
		return 0;
	shared = reader->cpu->shared_stub_size(
		(struct code){ data->d_buf, data->d_size, header.sh_addr });
	if (shared)
		status = symtab_add(reader->table, header.sh_addr, shared, RANK_GLOBAL,
				    SHARED_STUB_NAME, strlen(SHARED_STUB_NAME));
	for (size_t at = shared; at < data->d_size && !status; at += STUB_ALIGNMENT) {
		struct code code = { (u8 *)data->d_buf + at, data->d_size - at,
				     header.sh_addr + at };
		struct stub stub = { .address = code.address,
				     .size = MIN_OF(code.size, MAX_STUB_SIZE) };
		size_t length = reader->cpu->read_stub(code, &stub.slot);

		if (!length)
			continue;
		status = add_stub(reader, stub);
		at += (length - 1) / STUB_ALIGNMENT * STUB_ALIGNMENT;
	}
	return status;
}

static void find_targets(struct stub_reader *reader, const char *section)
{
	Elf_Data *data = elf_file_section_data(reader->elf, section, MAX_TABLE_SIZE);
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
		const struct map_entry *slot = map_find(&reader->slots, relocation.r_offset);
		u64 type = GELF_R_TYPE(relocation.r_info);

		if (!slot)
			continue;
		if (type == reader->cpu->jump_slot || type == reader->cpu->global_data)
			reader->stubs.items[slot->value].symbol = GELF_R_SYM(relocation.r_info);
		else if (type == reader->cpu->indirect)
			reader->stubs.items[slot->value].resolver = (u64)relocation.r_addend;
	}
}

static bool read_dynamic_name(const struct stub_reader *reader, u64 index, char *name)
{
	const Elf_Data *names = reader->dynamic_names;
	GElf_Sym symbol;

	if (!names || !gelf_getsym(reader->dynamic_symbols, (int)index, &symbol) ||
	    !symbol.st_name || symbol.st_name >= names->d_size)
		return false;
	snprintf(name, MAX_NAME_SIZE, "%.*s",
		 (int)MIN_OF(names->d_size - symbol.st_name, MAX_NAME_SIZE),
		 (const char *)names->d_buf + symbol.st_name);
	return true;
}

/*
 * mold puts a symbol such as strlen$pltgot on each stub, and lld moves a function's own symbol
 * there if its address is taken. An internal alias, such as __stpcpy, is passed over.
 */
static bool read_own_name(const struct symtab *table, const struct stub *stub, char *name)
{
	char *suffix;

	if (!symtab_find_start(table, stub->address, RANK_GLOBAL, name) &&
	    !symtab_find_start(table, stub->address, RANK_LOCAL, name))
		return false;
	suffix = strstr(name, "$plt");
	if (suffix)
		*suffix = '\0';
	return !suffix || *name != '_';
}

static bool read_indirect_name(const struct stub_reader *reader, const struct stub *stub,
			       u64 resolver, char *name)
{
	for (size_t i = 0; i < reader->symbol_tables; i++)
		if (read_own_name(&reader->symbols[i], stub, name) ||
		    symtab_find_start(&reader->symbols[i], resolver, RANK_INDIRECT, name))
			return true;
	return false;
}

static int name_stub(struct stub_reader *reader, const struct stub *stub)
{
	const struct stub *first =
		&reader->stubs.items[map_find(&reader->slots, stub->slot)->value];
	char name[MAX_NAME_SIZE];
	size_t size;

	if (first->symbol
		    ? !read_dynamic_name(reader, first->symbol, name)
		    : !first->resolver || !read_indirect_name(reader, stub, first->resolver, name))
		return 0;
	size = strnlen(name, sizeof(name) - sizeof(SUFFIX));
	memcpy(name + size, SUFFIX, sizeof(SUFFIX));
	return symtab_add(reader->table, stub->address, stub->size, RANK_GLOBAL, name,
			  strlen(name));
}

int stubs_read(Elf *elf, const struct code_reader *cpu, const struct symtab *symbols, size_t count,
	       struct symtab *table)
{
	struct stub_reader reader = {
		.elf = elf, .cpu = cpu, .symbols = symbols, .symbol_tables = count, .table = table
	};
	int status = 0;

	if (!cpu)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(sections) && !status; i++)
		status = find_stubs(&reader, sections[i]);
	if (!status && reader.stubs.count) {
		reader.dynamic_symbols = elf_file_section_data(elf, ".dynsym", MAX_TABLE_SIZE);
		reader.dynamic_names = elf_file_section_data(elf, ".dynstr", MAX_TABLE_SIZE);
		find_targets(&reader, ".rela.plt");
		find_targets(&reader, ".rela.dyn");
	}
	vec_for_each(stub, &reader.stubs)
		if (!status && table->names.count <= MAX_STUB_NAMES)
			status = name_stub(&reader, stub);
	vec_free(&reader.stubs);
	map_free(&reader.slots);
	symtab_sort(table);
	return status;
}
