#include "binaries/elf_file.h"

#include <string.h>

#include "binaries/file.h"

#define MAX_PROGRAM_HEADERS 1024
#define MAX_SECTIONS 65535
#define MAX_SECTION_NAMES (16 << 20)
#define MAX_NOTE_SIZE 65536
#define MAX_NOTES 32
#define PERF_BUILD_ID_SIZE 20

/* libelf allocates for every section at once, so an extended count is checked before it looks. */
static bool section_count_is_sane(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} file;
	Elf32_Shdr narrow;
	Elf64_Shdr wide;

	if (!file_read(fd, &file, sizeof(file), 0) ||
	    memcmp(file.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (file.wide.e_ident[EI_CLASS] == ELFCLASS32 ? file.narrow.e_shnum || !file.narrow.e_shoff
						      : file.wide.e_shnum || !file.wide.e_shoff)
		return true;
	if (file.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	if (file.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return file_read(fd, &narrow, sizeof(narrow), file.narrow.e_shoff) &&
		       narrow.sh_size <= MAX_SECTIONS;
	return file_read(fd, &wide, sizeof(wide), file.wide.e_shoff) &&
	       wide.sh_size <= MAX_SECTIONS;
}

static bool section_names_are_sane(Elf *elf)
{
	GElf_Shdr header;
	size_t index;

	if (elf_getshdrstrndx(elf, &index) || !gelf_getshdr(elf_getscn(elf, index), &header))
		return true;
	return header.sh_size <= MAX_SECTION_NAMES && !(header.sh_flags & SHF_COMPRESSED);
}

Elf *elf_file_begin(int fd)
{
	GElf_Ehdr header;
	Elf *elf;

	if (fd < 0 || !section_count_is_sane(fd))
		return NULL;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (gelf_getehdr(elf, &header) && header.e_phnum <= MAX_PROGRAM_HEADERS &&
	    section_names_are_sane(elf))
		return elf;
	elf_end(elf);
	return NULL;
}

static size_t align_up(size_t size, size_t alignment)
{
	return (size + alignment - 1) & ~(alignment - 1);
}

bool build_id_from_notes(const u8 *notes, size_t size, size_t alignment, struct build_id *id)
{
	Elf64_Nhdr note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		size_t name = at + sizeof(note), value;

		memcpy(&note, notes + at, sizeof(note));
		value = align_up(name + note.n_namesz, alignment);
		if (value + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) && note.n_descsz) {
			*id = (struct build_id){ .size = (u8)MIN_OF(note.n_descsz, BUILD_ID_MAX) };
			memcpy(id->bytes, notes + value, id->size);
			return true;
		}
		at = align_up(value + note.n_descsz, alignment);
	}
	return false;
}

static bool build_id_at(Elf *elf, u64 offset, u64 size, u64 alignment, struct build_id *id)
{
	Elf_Data *data = elf_getdata_rawchunk(elf, (s64)offset, MIN_OF(size, MAX_NOTE_SIZE),
					      alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);

	return data && build_id_from_notes(data->d_buf, data->d_size, alignment == 8 ? 8 : 4, id);
}

void elf_file_build_id(Elf *elf, struct build_id *id)
{
	GElf_Phdr segment;
	GElf_Shdr header;
	int notes = 0;

	*id = (struct build_id){ 0 };
	for (int i = 0; notes < MAX_NOTES && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_NOTE)
			continue;
		if (build_id_at(elf, segment.p_offset, segment.p_filesz, segment.p_align, id))
			return;
		notes++;
	}
	for (Elf_Scn *at = NULL; notes < MAX_NOTES && (at = elf_nextscn(elf, at));) {
		if (!gelf_getshdr(at, &header) || header.sh_type != SHT_NOTE)
			continue;
		if (build_id_at(elf, header.sh_offset, header.sh_size, header.sh_addralign, id))
			return;
		notes++;
	}
}

bool elf_file_identify(int fd, struct build_id *id)
{
	Elf *elf = elf_file_begin(fd);

	*id = (struct build_id){ 0 };
	if (!elf)
		return false;
	elf_file_build_id(elf, id);
	elf_end(elf);
	return true;
}

static bool is_zero_from(const struct build_id *id, size_t from)
{
	for (size_t i = from; i < id->size; i++)
		if (id->bytes[i])
			return false;
	return true;
}

bool build_id_matches(const struct build_id *wanted, const struct build_id *actual)
{
	size_t common = MIN_OF(wanted->size, actual->size);

	return common && !memcmp(wanted->bytes, actual->bytes, common) &&
	       is_zero_from(wanted, common) &&
	       (wanted->size == PERF_BUILD_ID_SIZE || is_zero_from(actual, common));
}

const char *elf_file_section_name(Elf *elf, const GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (!elf_getshdrstrndx(elf, &names))
		name = elf_strptr(elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && !strcmp(elf_file_section_name(elf, header), name))
			return section;
	return NULL;
}

Elf_Data *elf_file_section_data(Elf *elf, const char *name, size_t limit)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, name, &header);
	Elf_Data *data = section && header.sh_size <= limit ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

bool elf_file_segment(Elf *elf, u32 type, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

bool elf_file_offset_of(Elf *elf, u64 address, u64 *offset, u64 *available)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		u64 into = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && into < segment.p_filesz) {
			*offset = segment.p_offset + into;
			*available = segment.p_filesz - into;
			return true;
		}
	}
	return false;
}
