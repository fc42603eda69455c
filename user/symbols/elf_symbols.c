#include "symbols/elf_symbols.h"

#include <string.h>

#include "binaries/file.h"

#define SYMBOLS_PER_READ 1024
#define MAX_DYNAMIC_SIZE 65536
#define VERSION_HIDDEN 0x8000

/* Where a symbol table and its strings lie in the file. */
struct table_place {
	u64 offset, size, names_offset, names_size;
	u64 versions_offset; /* 0 if there are none */
};

static int place_from_sections(Elf *elf, u32 type, struct table_place *place)
{
	GElf_Shdr header, names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			return FILE_DAMAGED;
		if (header.sh_type != type)
			continue;
		if (!gelf_getshdr(elf_getscn(elf, header.sh_link), &names) ||
		    names.sh_type != SHT_STRTAB ||
		    ((header.sh_flags | names.sh_flags) & SHF_COMPRESSED))
			return FILE_DAMAGED;
		*place = (struct table_place){ header.sh_offset, header.sh_size, names.sh_offset,
					       names.sh_size, 0 };
		break;
	}
	if (type == SHT_DYNSYM && elf_file_section(elf, ".gnu.version", &header))
		place->versions_offset = header.sh_offset;
	return 0;
}

/* The highest bucket's chain ends with the last symbol, whose hash has its lowest bit set. */
static u64 count_by_gnu_hash(Elf *elf, int fd, u64 offset)
{
	struct {
		u32 buckets, first, bloom_words, shift;
	} header;
	u32 last = 0, word;
	Elf_Data *buckets;

	if (!file_read(fd, &header, sizeof(header), offset) || header.buckets > MAX_SYMBOLS)
		return 0;
	offset += sizeof(header) + header.bloom_words * gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
	buckets = elf_getdata_rawchunk(elf, (s64)offset, header.buckets * sizeof(u32), ELF_T_WORD);
	for (u32 i = 0; buckets && i < header.buckets; i++)
		last = MAX_OF(last, ((u32 *)buckets->d_buf)[i]);
	if (last < header.first)
		return 0;
	offset += ((u64)header.buckets + last - header.first) * sizeof(u32);
	for (u32 i = 0; i < 4096 && file_read(fd, &word, sizeof(word), offset + i * sizeof(u32));
	     i++)
		if (word & 1)
			return (u64)last + i + 1;
	return 0;
}

static void place_from_dynamic(Elf *elf, int fd, struct table_place *place)
{
	u64 count = 0, offset, available;
	GElf_Phdr segment;
	Elf_Data *data;
	GElf_Dyn entry;
	u32 hash[2];

	if (!elf_file_segment(elf, PT_DYNAMIC, &segment) || segment.p_filesz > MAX_DYNAMIC_SIZE)
		return;
	data = elf_getdata_rawchunk(elf, (s64)segment.p_offset, segment.p_filesz, ELF_T_DYN);
	for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_STRSZ)
			place->names_size = entry.d_un.d_val;
		else if (!elf_file_offset_of(elf, entry.d_un.d_ptr, &offset, &available))
			continue;
		else if (entry.d_tag == DT_SYMTAB)
			place->offset = offset;
		else if (entry.d_tag == DT_STRTAB)
			place->names_offset = offset;
		else if (entry.d_tag == DT_VERSYM)
			place->versions_offset = offset;
		else if (entry.d_tag == DT_HASH && file_read(fd, hash, sizeof(hash), offset))
			count = hash[1];
		else if (entry.d_tag == DT_GNU_HASH && !count)
			count = MAX_OF(1, count_by_gnu_hash(elf, fd, offset));
	}
	if (place->offset && place->names_offset)
		place->size = count * gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
}

static bool is_in_code(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) &&
	       (header.sh_flags & SHF_EXECINSTR);
}

static int add_symbol(Elf *elf, const GElf_Sym *symbol, u64 address_mask, struct symtab *table)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	struct symbol entry = { .start = symbol->st_value & address_mask,
				.size = MIN_OF(symbol->st_size, MAX_SYMBOL_SIZE),
				.weak = GELF_ST_BIND(symbol->st_info) == STB_WEAK,
				.name = symbol->st_name };

	if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name)
		return 0;
	if (symbol->st_name >= table->file_size)
		return FILE_DAMAGED;
	if (type == STT_FUNC)
		entry.rank = GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? RANK_LOCAL : RANK_GLOBAL;
	else if (type == STT_GNU_IFUNC)
		entry.rank = RANK_INDIRECT;
	else if (type == STT_NOTYPE && is_in_code(elf, symbol))
		entry.rank = RANK_LABEL;
	else
		return 0;
	return vec_push(&table->symbols, entry);
}

static GElf_Sym widen(const Elf32_Sym *symbol)
{
	return (GElf_Sym){ .st_name = symbol->st_name,
			   .st_info = symbol->st_info,
			   .st_shndx = symbol->st_shndx,
			   .st_value = symbol->st_value,
			   .st_size = symbol->st_size };
}

/* Versions only help to choose among aliases, so those that cannot be read are left as zeroes. */
static void read_versions(Elf *elf, int fd, u64 offset, u16 *versions, size_t count)
{
	Elf_Data data = { .d_buf = versions,
			  .d_type = ELF_T_HALF,
			  .d_version = EV_CURRENT,
			  .d_size = count * sizeof(u16) };

	if (!file_read(fd, versions, data.d_size, offset) ||
	    !gelf_xlatetom(elf, &data, &data, (u8)elf_getident(elf, NULL)[EI_DATA]))
		memset(versions, 0, data.d_size);
}

/* Reads the table a piece at a time, because libelf would keep a whole copy in memory. */
static int add_symbols(Elf *elf, int fd, const struct table_place *place, struct symtab *table)
{
	size_t entry_size = gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
	union {
		Elf32_Sym narrow[SYMBOLS_PER_READ];
		Elf64_Sym wide[SYMBOLS_PER_READ];
	} piece;
	u16 versions[SYMBOLS_PER_READ] = { 0 };
	u64 count = place->size / entry_size, mask;
	GElf_Ehdr header;
	int status = 0;

	if (!gelf_getehdr(elf, &header))
		return FILE_DAMAGED;
	if (count > MAX_SYMBOLS)
		return FILE_TOO_LARGE;
	/* On 32-bit Arm, the lowest bit marks Thumb code. */
	mask = header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
	for (u64 done = 0; done < count && !status; done += SYMBOLS_PER_READ) {
		size_t now = MIN_OF(count - done, SYMBOLS_PER_READ);
		Elf_Data data = { .d_buf = &piece,
				  .d_type = ELF_T_SYM,
				  .d_version = EV_CURRENT,
				  .d_size = now * entry_size };

		if (!file_read(fd, &piece, data.d_size, place->offset + done * entry_size) ||
		    !gelf_xlatetom(elf, &data, &data, header.e_ident[EI_DATA]))
			return FILE_DAMAGED;
		if (place->versions_offset)
			read_versions(elf, fd, place->versions_offset + done * sizeof(u16),
				      versions, now);
		for (size_t i = 0; i < now && !status; i++) {
			GElf_Sym symbol = entry_size == sizeof(Elf64_Sym) ? piece.wide[i]
									  : widen(&piece.narrow[i]);

			/* A hidden version is for old callers, so it ranks lower. */
			if (versions[i] & VERSION_HIDDEN)
				symbol.st_info =
					GELF_ST_INFO(STB_LOCAL, GELF_ST_TYPE(symbol.st_info));
			status = add_symbol(elf, &symbol, mask, table);
		}
	}
	return status;
}

int elf_symbols_read(Elf *elf, int fd, u32 type, struct symtab *table)
{
	struct table_place place = { 0 };
	int status = place_from_sections(elf, type, &place);
	char last;

	if (!status && type == SHT_DYNSYM && !elf_nextscn(elf, NULL))
		place_from_dynamic(elf, fd, &place);
	if (status || !place.size)
		return status;
	if (!place.names_size ||
	    !file_read(fd, &last, 1, place.names_offset + place.names_size - 1))
		return FILE_DAMAGED;
	table->fd = fd;
	table->file_offset = place.names_offset;
	table->file_size = place.names_size;
	status = add_symbols(elf, fd, &place, table);
	if (status)
		symtab_free(table);
	symtab_sort(table);
	return status;
}
