#include "symbols/dwarf_file.h"

#include <endian.h>
#include <libdeflate.h>
#include <limits.h>
#include <string.h>
#include <zstd.h>

#include "base/pages.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"

#define COMPRESSED_WITH_ZSTD 2

/* Which of the needed sections has this name, or SECTION_COUNT. */
static enum dwarf_section section_kind(const char *name, bool is_split)
{
	static const char *const kinds[SECTION_COUNT] = {
		[SECTION_INFO] = "info",	 [SECTION_ABBREV] = "abbrev",
		[SECTION_STR] = "str",		 [SECTION_STR_OFFSETS] = "str_offsets",
		[SECTION_RNGLISTS] = "rnglists", [SECTION_RANGES] = "ranges",
		[SECTION_ADDR] = "addr",	 [SECTION_LINE] = "line",
		[SECTION_LINE_STR] = "line_str", [SECTION_TYPES] = "types",
		[SECTION_CU_INDEX] = "cu_index", [SECTION_SUP] = "sup",
		[SECTION_ARANGES] = "aranges",
	};

	if (strncmp(name, ".debug_", strlen(".debug_")) != 0 &&
	    strncmp(name, ".zdebug_", strlen(".zdebug_")) != 0)
		return SECTION_COUNT;
	name = strchr(name, '_') + 1;
	for (enum dwarf_section kind = 0; kind < SECTION_COUNT; kind++) {
		const char *suffix = is_split && kind != SECTION_CU_INDEX ? ".dwo" : "";
		size_t size = strlen(kinds[kind]);

		/* A split unit's lines are in the binary, and its type units are not read. */
		if (is_split ? kind == SECTION_LINE || kind == SECTION_TYPES
			     : kind == SECTION_CU_INDEX)
			continue;
		if (!strncmp(name, kinds[kind], size) && !strcmp(name + size, suffix))
			return kind;
	}
	return SECTION_COUNT;
}

static int reserve(struct dwarf_file *file, int fd, u64 size)
{
	if (__builtin_add_overflow(file->memory, size, &file->memory) ||
	    !file_justifies(fd, file->memory))
		return FILE_TOO_LARGE;
	return 0;
}

/* libelf could do this, but it takes three times as long, and in Debian 12 it lacks zstd. */
static int inflate(u32 method, const void *packed, size_t packed_size, void *buffer, size_t size)
{
	struct libdeflate_decompressor *decompressor;
	bool whole;

	if (method == COMPRESSED_WITH_ZSTD)
		return ZSTD_decompress(buffer, size, packed, packed_size) == size ? 0
										  : FILE_DAMAGED;
	decompressor = libdeflate_alloc_decompressor();
	if (!decompressor)
		return -ENOMEM;
	whole = method == ELFCOMPRESS_ZLIB &&
		!libdeflate_zlib_decompress(decompressor, packed, packed_size, buffer, size, NULL);
	libdeflate_free_decompressor(decompressor);
	return whole ? 0 : FILE_DAMAGED;
}

static int inflate_section(struct dwarf_file *file, Elf_Scn *section, GElf_Shdr *header,
			   const GElf_Chdr *compression)
{
	size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	void *buffer = pages_alloc(compression->ch_size);
	int status;

	if (!buffer || vec_push(&file->buffers, buffer)) {
		free(buffer);
		return -ENOMEM;
	}
	status = data ? inflate(compression->ch_type, (char *)data->d_buf + skipped,
				data->d_size - skipped, buffer, compression->ch_size)
		      : FILE_DAMAGED;
	if (status)
		return status;
	data->d_buf = buffer;
	data->d_size = compression->ch_size;
	data->d_type = ELF_T_BYTE;
	header->sh_flags &= ~(u64)SHF_COMPRESSED;
	return gelf_update_shdr(section, header) ? 0 : FILE_DAMAGED;
}

static int load_section(struct dwarf_file *file, int fd, Elf_Scn *section, GElf_Shdr *header,
			const char *name)
{
	int status = reserve(file, fd, header->sh_size);
	GElf_Chdr compression;
	Elf_Data *data;
	u64 size;

	if (!status && (header->sh_flags & SHF_COMPRESSED)) {
		if (name[1] == 'z' || !gelf_getchdr(section, &compression))
			return FILE_DAMAGED;
		status = reserve(file, fd, compression.ch_size);
		return status ? status : inflate_section(file, section, header, &compression);
	}
	if (status || name[1] != 'z')
		return status;
	/* The older form is "ZLIB" and the size. libdw would inflate a second layer unchecked. */
	if (!file_read(fd, &size, sizeof(size), header->sh_offset + strlen("ZLIB")))
		return FILE_DAMAGED;
	status = reserve(file, fd, be64toh(size));
	if (status)
		return status;
	data = elf_compress_gnu(section, 0, 0) > 0 ? elf_getdata(section, NULL) : NULL;
	return data && (data->d_size < strlen("ZLIB") || memcmp(data->d_buf, "ZLIB", 4) != 0)
		       ? 0
		       : FILE_DAMAGED;
}

/* libdw takes every string to end within its section, so a zero is put behind one that does not. */
static int end_strings(struct dwarf_file *file, int fd, Elf_Scn *section, enum dwarf_section kind)
{
	Elf_Data *data = elf_getdata(section, NULL);
	char *copy;
	int status;

	if (!data || !data->d_buf || !data->d_size || !((char *)data->d_buf)[data->d_size - 1] ||
	    (kind != SECTION_INFO && kind != SECTION_TYPES && kind != SECTION_STR &&
	     kind != SECTION_LINE_STR))
		return 0;
	status = reserve(file, fd, data->d_size);
	if (status)
		return status;
	copy = calloc(data->d_size + 1, 1);
	if (!copy || vec_push(&file->buffers, copy)) {
		free(copy);
		return -ENOMEM;
	}
	data->d_buf = memcpy(copy, data->d_buf, data->d_size);
	return 0;
}

/* Like libdw, this takes the first section of each kind. */
static int note_section(struct dwarf_file *file, Elf_Scn *section, enum dwarf_section kind)
{
	Elf_Data *data = elf_getdata(section, NULL);
	struct cursor bytes;

	if (!data || !data->d_buf)
		return 0;
	bytes = (struct cursor){ data->d_buf, (u8 *)data->d_buf + data->d_size, false };
	if (cursor_done(&file->sections[kind]))
		file->sections[kind] = bytes;
	return kind == SECTION_INFO ? vec_push(&file->infos, bytes) : 0;
}

/* libdw reads every section that it knows and follows links to files, so the rest is hidden. */
static int prepare_sections(struct dwarf_file *file, int fd, bool is_split)
{
	int status = 0, loaded = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !status && (section = elf_nextscn(file->elf, section));) {
		enum dwarf_section kind;
		const char *name;
		bool is_needed;

		if (!gelf_getshdr(section, &header))
			return FILE_DAMAGED;
		name = elf_file_section_name(file->elf, &header);
		kind = section_kind(name, is_split);
		is_needed = header.sh_type != SHT_NOBITS && kind != SECTION_COUNT;
		if (is_needed) {
			status = load_section(file, fd, section, &header, name)
					 ?: end_strings(file, fd, section, kind)
					 ?: note_section(file, section, kind);
			loaded += kind != SECTION_ARANGES;
		}
		if (!status && (is_needed ? kind == SECTION_SUP : !!strstr(name, "debug"))) {
			header.sh_type = SHT_NOBITS;
			status = gelf_update_shdr(section, &header) ? 0 : FILE_DAMAGED;
		}
	}
	return status || loaded ? status : -ENOENT;
}

static int load(struct dwarf_file *file, int fd, bool is_split)
{
	Elf_Data *link;

	*file = (struct dwarf_file){ .elf = elf_file_begin(fd), .alt_link = cursor_empty() };
	if (!file->elf)
		return -ENOENT;
	for (enum dwarf_section kind = 0; kind < SECTION_COUNT; kind++)
		file->sections[kind] = cursor_empty();
	file->is_big_endian = elf_getident(file->elf, NULL)[EI_DATA] == ELFDATA2MSB;
	link = elf_file_section_data(file->elf, ".gnu_debugaltlink", PATH_MAX);
	if (link)
		file->alt_link =
			(struct cursor){ link->d_buf, (u8 *)link->d_buf + link->d_size, false };
	return prepare_sections(file, fd, is_split);
}

int dwarf_file_open(struct dwarf_file *file, int fd)
{
	int status = load(file, fd, false);

	if (status)
		return status;
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	elf_cntl(file->elf, ELF_C_FDDONE);
	if (!file->dwarf)
		return file->infos.count ? FILE_DAMAGED : -ENODATA;
	return 0;
}

int dwarf_file_open_split(struct dwarf_file *file, int fd)
{
	int status = load(file, fd, true);

	if (file->elf)
		elf_cntl(file->elf, ELF_C_FDDONE);
	return status;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	vec_for_each(buffer, &file->buffers)
		free(*buffer);
	vec_free(&file->buffers);
	vec_free(&file->infos);
	*file = (struct dwarf_file){ 0 };
}
