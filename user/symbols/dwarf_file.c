#include "symbols/dwarf_file.h"

#include <endian.h>
#include <libdeflate.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "symbols/elf_file.h"
#include "symbols/file.h"

#define COMPRESSED_WITH_ZSTD 2
#define HUGE_PAGE (2 << 20)

static bool is_needed(const char *name)
{
	static const char *const needed[] = { "info",	     "abbrev", "line",	 "line_str", "str",
					      "str_offsets", "addr",   "ranges", "rnglists" };

	if (strncmp(name, ".debug_", strlen(".debug_")) != 0 &&
	    strncmp(name, ".zdebug_", strlen(".zdebug_")) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!strcmp(strchr(name, '_') + 1, needed[i]))
			return true;
	return false;
}

static int reserve(struct dwarf_file *file, int fd, u64 size)
{
	if (__builtin_add_overflow(file->memory, size, &file->memory) ||
	    !file_justifies(fd, file->memory))
		return FILE_TOO_LARGE;
	return 0;
}

/* Taking megabytes page by page costs half as much again as inflating into them. */
static void *allocate(size_t size)
{
	void *buffer;

	if (size < HUGE_PAGE)
		return malloc(size + 1);
	if (posix_memalign(&buffer, HUGE_PAGE, size))
		return NULL;
	madvise(buffer, size, MADV_HUGEPAGE);
	return buffer;
}

/* libelf's zlib takes three times as long, and Debian 12's knows no zstd. */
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
	void *buffer = allocate(compression->ch_size);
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
	/* The older form: "ZLIB", then the size. libdw would inflate a second such layer. */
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
static int end_strings(struct dwarf_file *file, int fd, Elf_Scn *section, const char *name)
{
	const char *kind = strchr(name, '_') + 1;
	Elf_Data *data = elf_getdata(section, NULL);
	char *copy;
	int status;

	if (!data || !data->d_buf || !data->d_size || !((char *)data->d_buf)[data->d_size - 1] ||
	    (strcmp(kind, "info") != 0 && strcmp(kind, "str") != 0 &&
	     strcmp(kind, "line_str") != 0))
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

/* A path, then a build-id. */
static void read_shared_link(struct dwarf_file *file)
{
	Elf_Data *data = elf_file_section_data(file->elf, ".gnu_debugaltlink", PATH_MAX);
	const char *end = data ? memchr(data->d_buf, '\0', data->d_size) : NULL;
	size_t size = end ? data->d_size - (size_t)(end + 1 - (char *)data->d_buf) : 0;

	if (!size || size > BUILD_ID_MAX)
		return;
	file->shared_path = data->d_buf;
	file->shared_id.size = (u8)size;
	memcpy(file->shared_id.bytes, end + 1, size);
}

/* libdw reads every section that it knows, and follows links: so it is shown only a few. */
static int prepare_sections(struct dwarf_file *file, int fd)
{
	int status = 0, loaded = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; !status && (section = elf_nextscn(file->elf, section));) {
		const char *name;

		if (!gelf_getshdr(section, &header))
			return FILE_DAMAGED;
		name = elf_file_section_name(file->elf, &header);
		if (header.sh_type != SHT_NOBITS && is_needed(name)) {
			status = load_section(file, fd, section, &header, name)
					 ?: end_strings(file, fd, section, name);
			loaded++;
		} else if (strstr(name, "debug")) {
			header.sh_type = SHT_NOBITS;
			status = gelf_update_shdr(section, &header) ? 0 : FILE_DAMAGED;
		}
	}
	return status || loaded ? status : -ENOENT;
}

int dwarf_file_open(struct dwarf_file *file, int fd)
{
	int status;

	*file = (struct dwarf_file){ .elf = elf_file_begin(fd) };
	if (!file->elf)
		return -ENOENT;
	read_shared_link(file);
	status = prepare_sections(file, fd);
	if (status)
		return status;
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	elf_cntl(file->elf, ELF_C_FDDONE);
	return file->dwarf ? 0 : FILE_DAMAGED;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	vec_for_each(buffer, &file->buffers)
		free(*buffer);
	vec_free(&file->buffers);
	*file = (struct dwarf_file){ 0 };
}
