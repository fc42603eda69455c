#include "runtimes/symbol_finder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"

#define MAX_DYNAMIC_SIZE 65536
#define MAX_CHAIN 256 /* linkers aim at a handful */
#define MAX_SYMTAB_SIZE (64 << 20)
#define MAX_WANTED_SIZE 64
#define MAX_RELOCATIONS_SIZE (16 << 20)
#define MAX_POINTERS 16384 /* to exported symbols, that are looked at */
#define PIECE_SIZE 65536
#define MAX_SEARCHED (64 << 20)

struct symbol_finder symbol_finder_new(Elf *elf, int fd)
{
	struct symbol_finder finder = { .elf = elf, .fd = fd };
	GElf_Phdr segment;
	Elf_Data *data;
	GElf_Dyn entry;
	u64 available;

	if (!elf_file_segment(elf, PT_DYNAMIC, &segment) || segment.p_filesz > MAX_DYNAMIC_SIZE)
		return finder;
	data = elf_getdata_rawchunk(elf, (s64)segment.p_offset, segment.p_filesz, ELF_T_DYN);
	for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		u64 *offset = entry.d_tag == DT_GNU_HASH ? &finder.gnu_hash
			      : entry.d_tag == DT_HASH	 ? &finder.hash
			      : entry.d_tag == DT_SYMTAB ? &finder.symbols
			      : entry.d_tag == DT_STRTAB ? &finder.names
							 : NULL;

		if (offset && !*offset)
			elf_file_offset_of(elf, entry.d_un.d_ptr, offset, &available);
	}
	return finder;
}

static bool is_plain_and_small(int fd, const GElf_Shdr *header)
{
	return !(header->sh_flags & SHF_COMPRESSED) && header->sh_size <= MAX_SYMTAB_SIZE &&
	       file_justifies(fd, header->sh_size);
}

bool symbol_finder_use_symtab(struct symbol_finder *finder)
{
	GElf_Shdr header, names;
	Elf_Scn *section = elf_file_section(finder->elf, ".symtab", &header);

	if (!section || !is_plain_and_small(finder->fd, &header) ||
	    !gelf_getshdr(elf_getscn(finder->elf, header.sh_link), &names) ||
	    !is_plain_and_small(finder->fd, &names))
		return false;
	finder->symtab = elf_getdata(section, NULL);
	finder->symtab_names = header.sh_link;
	return finder->symtab;
}

static bool find_in_symtab(const struct symbol_finder *finder, const char *name, GElf_Sym *symbol)
{
	const Elf_Data *names = elf_getdata(elf_getscn(finder->elf, finder->symtab_names), NULL);
	size_t size = strlen(name) + 1;

	if (!names || !names->d_buf)
		return false;
	for (int i = 0; gelf_getsym(finder->symtab, i, symbol); i++)
		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name + size <= names->d_size &&
		    !memcmp((const char *)names->d_buf + symbol->st_name, name, size))
			return true;
	return false;
}

static bool read_export(const struct symbol_finder *finder, u64 index, GElf_Sym *symbol)
{
	Elf32_Sym narrow;

	if (gelf_getclass(finder->elf) == ELFCLASS64)
		return file_read(finder->fd, symbol, sizeof(*symbol),
				 finder->symbols + index * sizeof(*symbol));
	if (!file_read(finder->fd, &narrow, sizeof(narrow),
		       finder->symbols + index * sizeof(narrow)))
		return false;
	*symbol = (GElf_Sym){ .st_name = narrow.st_name,
			      .st_shndx = narrow.st_shndx,
			      .st_value = narrow.st_value,
			      .st_size = narrow.st_size };
	return true;
}

static bool export_is(const struct symbol_finder *finder, u64 index, const char *name,
		      GElf_Sym *symbol)
{
	size_t size = strlen(name) + 1;
	char found[MAX_WANTED_SIZE];

	return size <= sizeof(found) && read_export(finder, index, symbol) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       file_read(finder->fd, found, size, finder->names + symbol->st_name) &&
	       !memcmp(found, name, size);
}

static bool read_word(const struct symbol_finder *finder, u64 table, u64 index, u32 *word)
{
	return file_read(finder->fd, word, sizeof(*word), table + index * sizeof(*word));
}

/* A bucket holds the first of a run of symbols. The lowest bit of a hash marks the run's end. */
static bool find_by_gnu_hash(const struct symbol_finder *finder, const char *name, GElf_Sym *symbol)
{
	struct {
		u32 bucket_count, first_symbol, filter_words, filter_shift;
	} header;
	u32 wanted = (u32)elf_gnu_hash(name), first;
	u64 buckets;

	if (!file_read(finder->fd, &header, sizeof(header), finder->gnu_hash) ||
	    !header.bucket_count)
		return false;
	buckets = finder->gnu_hash + sizeof(header) +
		  header.filter_words * gelf_fsize(finder->elf, ELF_T_ADDR, 1, EV_CURRENT);
	if (!read_word(finder, buckets, wanted % header.bucket_count, &first) || !first ||
	    first < header.first_symbol)
		return false;
	for (u64 i = first; i - first < MAX_CHAIN; i++) {
		u32 hash;

		if (!read_word(finder, buckets, header.bucket_count + i - header.first_symbol,
			       &hash))
			break;
		if ((hash | 1) == (wanted | 1) && export_is(finder, i, name, symbol))
			return true;
		if (hash & 1)
			break;
	}
	return false;
}

/* The table has two counts, the buckets, and then the next symbol after each symbol. */
static bool find_by_hash(const struct symbol_finder *finder, const char *name, GElf_Sym *symbol)
{
	u32 bucket_count, index;
	u64 link;

	if (!read_word(finder, finder->hash, 0, &bucket_count) || !bucket_count)
		return false;
	link = 2 + elf_hash(name) % bucket_count;
	for (int i = 0; i < MAX_CHAIN && read_word(finder, finder->hash, link, &index) && index;
	     i++) {
		if (export_is(finder, index, name, symbol))
			return true;
		link = 2 + (u64)bucket_count + index;
	}
	return false;
}

bool symbol_finder_find(const struct symbol_finder *finder, const char *name, GElf_Sym *symbol)
{
	GElf_Sym unused;

	if (!symbol)
		symbol = &unused;
	if (finder->symtab)
		return find_in_symtab(finder, name, symbol);
	if (!finder->symbols || !finder->names)
		return false;
	if (finder->gnu_hash)
		return find_by_gnu_hash(finder, name, symbol);
	return finder->hash && find_by_hash(finder, name, symbol);
}

bool symbol_finder_read(const struct symbol_finder *finder, u64 address, void *buffer, size_t size)
{
	u64 offset, available;

	return elf_file_offset_of(finder->elf, address, &offset, &available) && size <= available &&
	       file_read(finder->fd, buffer, size, offset);
}

bool symbol_finder_variable(const struct symbol_finder *finder, const char *name,
			    struct layout_variable *variable)
{
	Elf_Data *relocations;
	GElf_Sym wanted, symbol;
	GElf_Rela entry;
	u32 budget = MAX_POINTERS;

	if (!symbol_finder_find(finder, name, &wanted))
		return false;
	*variable = (struct layout_variable){ .address = wanted.st_value };
	relocations = elf_file_section_data(finder->elf, ".rela.dyn", MAX_RELOCATIONS_SIZE);
	for (int i = 0; budget && gelf_getrela(relocations, i, &entry); i++) {
		u64 type = GELF_R_TYPE(entry.r_info);

		if (type != R_X86_64_GLOB_DAT && type != R_AARCH64_GLOB_DAT)
			continue;
		budget--;
		if (read_export(finder, GELF_R_SYM(entry.r_info), &symbol) &&
		    symbol.st_shndx != SHN_UNDEF && symbol.st_value == wanted.st_value) {
			*variable = (struct layout_variable){ entry.r_offset, true };
			break;
		}
	}
	return true;
}

/* `piece` has one byte before those that are searched, and `room` bytes after them. */
static const char *search_piece(const char *piece, const char *prefix,
				bool (*accept)(char before, const char *rest), size_t room)
{
	const char *end = piece + 1 + PIECE_SIZE + room;
	size_t length = strlen(prefix);

	for (const char *at = piece + 1;
	     (at = memmem(at, (size_t)(end - at), prefix, length)) && at <= piece + PIECE_SIZE;
	     at++)
		if (memchr(at, '\0', room) && (!accept || accept(at[-1], at + length)))
			return at;
	return NULL;
}

int symbol_finder_search(const struct symbol_finder *finder, const char *prefix,
			 bool (*accept)(char before, const char *rest), char *text, size_t room)
{
	const size_t size = PIECE_SIZE + room;
	char *piece = malloc(1 + size);
	u64 budget = MAX_SEARCHED;
	const char *found = NULL;
	GElf_Phdr segment;

	*text = '\0';
	if (!piece)
		return -ENOMEM;
	for (int i = 0; !found && gelf_getphdr(finder->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || segment.p_flags & PF_W)
			continue;
		for (u64 done = 0; !found && done < segment.p_filesz && budget;
		     done += PIECE_SIZE) {
			/* The piece before this one has left its last byte here. */
			piece[0] = done ? piece[PIECE_SIZE] : '\0';
			memset(piece + 1, 0, size);
			budget -= PIECE_SIZE;
			if (!file_read(finder->fd, piece + 1, MIN_OF(size, segment.p_filesz - done),
				       segment.p_offset + done))
				break;
			found = search_piece(piece, prefix, accept, room);
		}
	}
	if (found)
		memcpy(text, found, strlen(found) + 1);
	free(piece);
	return 0;
}
