#include "runtimes/go/module.h"

#include <stdlib.h>
#include <string.h>

#include "binaries/file.h"

/* A whole number of words and of relocations. */
#define PIECE_WORDS (3 * 4096)
#define LOOKAHEAD_WORDS 9
#define MAX_SCANNED (UINT64_C(1) << 30)
#define NOT_FOUND UINT64_MAX

struct scanner {
	int fd;
	u64 budget;
	u64 table, names; /* what a module starts with */
	u64 module;	  /* its address */
	u64 *words;
	u64 piece[PIECE_WORDS + LOOKAHEAD_WORDS];
};

/* Shows `test` every `stride`th word and the few after it. Returns the offset of the first hit. */
static u64 scan(struct scanner *scanner, u64 offset, u64 size, size_t stride,
		bool (*test)(struct scanner *scanner, const u64 *words))
{
	for (u64 done = 0; done < size; done += PIECE_WORDS * sizeof(u64)) {
		size_t bytes = MIN_OF(size - done, sizeof(scanner->piece));
		size_t count = MIN_OF(bytes / sizeof(u64), PIECE_WORDS);

		if (bytes > scanner->budget ||
		    !file_read(scanner->fd, scanner->piece, bytes, offset + done))
			break;
		scanner->budget -= bytes;
		memset((char *)scanner->piece + bytes, 0, sizeof(scanner->piece) - bytes);
		for (size_t i = 0; i < count; i += stride)
			if (test(scanner, scanner->piece + i))
				return offset + done + i * sizeof(u64);
	}
	return NOT_FOUND;
}

static struct scanner *scanner_new(int fd)
{
	struct scanner *scanner = calloc(1, sizeof(*scanner));

	if (scanner) {
		scanner->fd = fd;
		for (scanner->budget = MAX_SCANNED; !file_justifies(fd, scanner->budget);)
			scanner->budget /= 2;
	}
	return scanner;
}

static bool is_table(UNUSED struct scanner *scanner, const u64 *words)
{
	u32 magic = (u32)words[0];
	const u64 *offsets = words + (magic == GO_MAGIC_1_16 ? 3 : 4);

	/* Two bytes of padding, the size of an instruction, and that of a pointer. */
	return (magic == GO_MAGIC_1_16 || magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20) &&
	       (words[0] >> 32 & 0xfff8ffff) == 0x08000000 && words[1] && offsets[0] <= 128 &&
	       offsets[0] < offsets[1] && offsets[1] < offsets[2] && offsets[2] < offsets[3] &&
	       offsets[3] < offsets[4];
}

/* An external linker may merge the table's section into another. */
static int scan_for_table(Elf *elf, int fd, struct go_table_place *place)
{
	struct scanner *scanner = scanner_new(fd);
	GElf_Phdr segment;
	u64 found = NOT_FOUND;

	if (!scanner)
		return -ENOMEM;
	for (int i = 0; found == NOT_FOUND && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_X))
			found = scan(scanner, segment.p_offset, segment.p_filesz, 1, is_table);
	free(scanner);
	if (found == NOT_FOUND)
		return -ENOENT;
	*place = (struct go_table_place){ found, found - segment.p_offset + segment.p_vaddr,
					  segment.p_offset + segment.p_filesz - found };
	return 0;
}

int go_find_table(Elf *elf, int fd, struct go_table_place *place)
{
	GElf_Shdr header;

	if (elf_file_section(elf, ".gopclntab", &header) ||
	    elf_file_section(elf, ".data.rel.ro.gopclntab", &header)) {
		*place =
			(struct go_table_place){ header.sh_offset, header.sh_addr, header.sh_size };
		return 0;
	}
	if (elf_file_section(elf, ".go.buildinfo", &header) || !elf_nextscn(elf, NULL))
		return scan_for_table(elf, fd, place);
	return -ENOENT;
}

static bool is_module(struct scanner *scanner, const u64 *words)
{
	return words[0] == scanner->table && words[1] == scanner->names;
}

static bool scan_data(Elf *elf, struct scanner *scanner)
{
	u64 found = NOT_FOUND;
	GElf_Phdr segment;
	GElf_Shdr header;

	if (elf_file_section(elf, ".go.module", &header) ||
	    elf_file_section(elf, ".noptrdata", &header))
		found = scan(scanner, header.sh_offset, header.sh_size, 1, is_module);
	for (int i = 0; found == NOT_FOUND && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W))
			found = scan(scanner, segment.p_offset, segment.p_filesz, 1, is_module);
	return found != NOT_FOUND &&
	       file_read(scanner->fd, scanner->words, GO_MODULE_WORDS * sizeof(u64), found);
}

/* A relocation's words are its place, its type and its value. */
static bool locates_module(struct scanner *scanner, const u64 *words)
{
	scanner->module = words[0] - sizeof(u64);
	return words[2] == scanner->names;
}

static bool fills_module(struct scanner *scanner, const u64 *words)
{
	u64 index = (words[0] - scanner->module) / sizeof(u64);

	if (index < GO_MODULE_WORDS)
		scanner->words[index] = words[2];
	return false;
}

/* Some linkers leave a PIE's pointers zero until it is loaded. */
static bool scan_relocations(Elf *elf, struct scanner *scanner)
{
	GElf_Shdr header;

	if (!elf_file_section(elf, ".rela.dyn", &header) &&
	    !elf_file_section(elf, ".rela", &header))
		return false;
	if (scan(scanner, header.sh_offset, header.sh_size, 3, locates_module) == NOT_FOUND)
		return false;
	scan(scanner, header.sh_offset, header.sh_size, 3, fills_module);
	return is_module(scanner, scanner->words);
}

int go_read_module(Elf *elf, int fd, u64 table, u64 names, u64 words[GO_MODULE_WORDS])
{
	struct scanner *scanner = scanner_new(fd);
	bool found;

	if (!scanner)
		return -ENOMEM;
	memset(words, 0, GO_MODULE_WORDS * sizeof(u64));
	scanner->table = table;
	scanner->names = names;
	scanner->words = words;
	found = scan_data(elf, scanner) || scan_relocations(elf, scanner);
	free(scanner);
	return found ? 0 : -ENOENT;
}
