#include "binaries/debug_file.h"

#include <lzma.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"

#define MAX_EMBEDDED_SIZE (UINT64_C(256) << 20)
#define MAX_XZ_MEMORY (UINT64_C(128) << 20)
#define BUFFER_SIZE 32768

static bool has_crc(int fd, u32 wanted)
{
	u8 buffer[BUFFER_SIZE];
	struct stat status;
	uLong crc = 0;
	u64 size;

	if (fstat(fd, &status) || !file_justifies(fd, (u64)status.st_size))
		return false;
	size = (u64)status.st_size;
	for (u64 at = 0; at < size; at += sizeof(buffer)) {
		size_t now = MIN_OF(size - at, sizeof(buffer));

		if (!file_read(fd, buffer, now, at))
			return false;
		crc = crc32(crc, buffer, (uInt)now);
	}
	return crc == wanted;
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return elf_file_section(elf, ".debug_info", &header) ||
	       elf_file_section(elf, ".zdebug_info", &header);
}

static bool is_debug_file(Elf *elf)
{
	GElf_Shdr header;

	return has_dwarf(elf) || elf_file_section(elf, ".symtab", &header) ||
	       elf_file_section(elf, ".debug_str", &header);
}

/* Gives 0 if the candidate is the file. Without a build-id to go by, it must have `crc`. */
static int check_candidate(const struct file_query *query, u32 crc, int fd)
{
	Elf *elf = elf_file_begin(fd);
	struct build_id build_id;
	int status = 0;

	if (!elf)
		return FILE_DAMAGED;
	elf_file_build_id(elf, &build_id);
	if (query->build_id.size ? !build_id_matches(&query->build_id, &build_id)
				 : !has_crc(fd, crc))
		status = FILE_DIFFERENT;
	else if (query->kind != FILE_KIND_BINARY && !is_debug_file(elf))
		status = FILE_DAMAGED;
	elf_end(elf);
	return status;
}

static int find_file(const struct file_finder *finder, struct file_query *query, u32 crc)
{
	int fd, problem = 0;

	while ((fd = finder->open_next(finder->context, query)) >= 0) {
		problem = check_candidate(query, crc, fd);
		if (!problem)
			return fd;
		close(fd);
	}
	return problem ? problem : fd;
}

int debug_file_open_binary(const struct file_finder *finder, const struct build_id *build_id)
{
	struct file_query query = { .kind = FILE_KIND_BINARY, .build_id = *build_id };

	return find_file(finder, &query, 0);
}

/* A file name, padding to a multiple of four, and the CRC of that file. */
static const char *read_debug_link(Elf *elf, u32 *crc)
{
	Elf_Data *data = elf_file_section_data(elf, ".gnu_debuglink", NAME_MAX + 8);
	const char *name = data ? data->d_buf : NULL;

	if (!name || data->d_size < 8 || !memchr(name, '\0', data->d_size - sizeof(*crc)) ||
	    strchr(name, '/'))
		return NULL;
	memcpy(crc, name + data->d_size - sizeof(*crc), sizeof(*crc));
	return name;
}

int debug_file_open(const struct file_finder *finder, int fd, const struct build_id *build_id)
{
	struct file_query query = { .kind = FILE_KIND_DEBUG, .build_id = *build_id };
	Elf *elf = elf_file_begin(fd);
	bool complete = false;
	GElf_Shdr header;
	u32 crc = 0;

	if (elf) {
		const char *link = read_debug_link(elf, &crc);

		snprintf(query.name, sizeof(query.name), "%s", link ? link : "");
		elf_file_build_id(elf, &query.build_id);
		complete = has_dwarf(elf) && elf_file_section(elf, ".symtab", &header);
	}
	elf_end(elf);
	return complete ? -ENOENT : find_file(finder, &query, crc);
}

int debug_file_open_shared(const struct file_finder *finder, const char *path,
			   const struct build_id *build_id)
{
	struct file_query query = { .kind = FILE_KIND_SHARED, .build_id = *build_id };

	snprintf(query.name, sizeof(query.name), "%s", path);
	return find_file(finder, &query, 0);
}

static int inflate_xz(const Elf_Data *data, int source, int target)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
	u8 buffer[BUFFER_SIZE];
	int status = 0;

	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	while (result == LZMA_OK && !status) {
		size_t size;

		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		result = lzma_code(&stream, LZMA_FINISH);
		size = sizeof(buffer) - stream.avail_out;
		if (stream.total_out > MAX_EMBEDDED_SIZE ||
		    !file_justifies(source, stream.total_out))
			status = FILE_TOO_LARGE;
		else if (write(target, buffer, size) != (ssize_t)size)
			status = -ENOSPC;
	}
	lzma_end(&stream);
	return status || result == LZMA_STREAM_END ? status : FILE_DAMAGED;
}

int debug_file_open_embedded(const struct file_finder *finder, Elf *elf, int fd)
{
	Elf_Data *data = elf_file_section_data(elf, ".gnu_debugdata", MAX_EMBEDDED_SIZE / 8);
	struct file_query query = { .kind = FILE_KIND_SCRATCH };
	int inflated = data ? finder->open_next(finder->context, &query) : -ENOENT;
	int status = inflated < 0 ? inflated : inflate_xz(data, fd, inflated);

	if (!status)
		return inflated;
	file_close(&inflated);
	return status;
}
