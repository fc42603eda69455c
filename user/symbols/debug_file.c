#include "symbols/debug_file.h"

#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "symbols/elf_file.h"
#include "symbols/file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_EMBEDDED_SIZE (UINT64_C(256) << 20)
#define MAX_XZ_MEMORY (UINT64_C(128) << 20)
#define BUFFER_SIZE 32768

/* "ab/cdef...", as the folders of build-ids have it. */
struct id_path {
	char text[2 * BUILD_ID_MAX + 2];
};

static struct id_path id_path(const struct build_id *build_id)
{
	struct id_path path;

	text_to_hex(build_id->bytes, build_id->size, path.text + 1);
	memmove(path.text, path.text + 1, 2);
	path.text[2] = '/';
	if (!build_id->size)
		path.text[0] = '\0';
	return path;
}

static bool has_crc(int fd, u64 size, u32 wanted)
{
	u8 buffer[BUFFER_SIZE];
	uLong crc = 0;

	if (!file_justifies(fd, size))
		return false;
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

/* Takes the descriptor, and keeps it if it is the file. */
static void consider(struct file_search *search, int fd, const struct stat *status)
{
	Elf *elf = elf_file_begin(fd);
	struct build_id build_id;

	search->fd = FILE_DAMAGED;
	if (elf) {
		elf_file_build_id(elf, &build_id);
		if (search->build_id->size ? !build_id_matches(search->build_id, &build_id)
					   : !has_crc(fd, (u64)status->st_size, search->crc))
			search->fd = FILE_DIFFERENT;
		else if (!search->debug || is_debug_file(elf))
			search->fd = fd;
	}
	elf_end(elf);
	if (search->fd < 0)
		close(fd);
}

void file_search_try(struct file_search *search, int root, const char *format, ...)
{
	char path[PATH_MAX];
	struct stat status;
	va_list arguments;
	int size, fd;

	if (search->fd >= 0)
		return;
	va_start(arguments, format);
	size = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = size < PATH_MAX ? file_open(root, path, &status) : -ENOENT;
	if (fd >= 0)
		consider(search, fd, &status);
	else if (search->fd == -ENOENT && fd != -ENOTDIR)
		search->fd = fd;
}

static bool perf_cache_path(const struct build_id *build_id, const char *name, char path[PATH_MAX])
{
	const char *folder = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");

	return build_id->size && (folder || home) &&
	       snprintf(path, PATH_MAX, "%s%s/.build-id/%s/%s", folder ? folder : home,
			folder ? "" : "/.debug", id_path(build_id).text, name) < PATH_MAX;
}

int perf_cache_open(const struct build_id *build_id, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	return perf_cache_path(build_id, name, path) ? file_open(OWN_ROOT, path, &status) : -ENOENT;
}

static void try_perf_cache(struct file_search *search, const char *name)
{
	char path[PATH_MAX];

	if (perf_cache_path(search->build_id, name, path))
		file_search_try(search, OWN_ROOT, "%s", path);
}

static void try_debuginfod(struct file_search *search)
{
	struct binary_store *store = search->store;
	struct stat status = { 0 };
	int fd;

	if (search->fd >= 0 || store->options.no_debuginfod)
		return;
	fd = debuginfod_fetch(&store->debuginfod, search->build_id, search->debug,
			      store->options.log);
	if (fd >= 0)
		consider(search, fd, &status);
}

void file_search_executable(struct file_search *search)
{
	const char *symfs = search->store->options.symfs;
	struct id_path path = id_path(search->build_id);

	if (symfs)
		file_search_try(search, OWN_ROOT, "%s/.build-id/%s/elf", symfs, path.text);
	try_perf_cache(search, "elf");
	try_perf_cache(search, "vdso");
	try_debuginfod(search);
}

/* `prefix` goes before every path. */
static void try_tree(struct file_search *search, int root, const char *prefix, const char *path,
		     const char *link)
{
	const char *name = basename(path);
	int folder = (int)(name - path);

	if (search->build_id->size)
		file_search_try(search, root, "%s" DEBUG_FOLDER "/.build-id/%s.debug", prefix,
				id_path(search->build_id).text);
	if (!link)
		return;
	if (*link == '/') {
		file_search_try(search, root, "%s%s", prefix, link);
		return;
	}
	if (strcmp(name, link) != 0)
		file_search_try(search, root, "%s%.*s%s", prefix, folder, path, link);
	file_search_try(search, root, "%s%.*s.debug/%s", prefix, folder, path, link);
	file_search_try(search, root, "%s" DEBUG_FOLDER "%.*s%s", prefix, folder, path, link);
}

static void try_everywhere(struct file_search *search, int root, const char *path, const char *link)
{
	const char *symfs = search->store->options.symfs;

	if (symfs) {
		try_tree(search, OWN_ROOT, symfs, path, link);
		if (link)
			file_search_try(search, OWN_ROOT, "%s/%s", symfs, basename(link));
		if (search->build_id->size)
			file_search_try(search, OWN_ROOT, "%s/.build-id/%s.debug", symfs,
					id_path(search->build_id).text);
	}
	try_tree(search, root, "", path, link);
	/* A container's paths mean nothing here, but its build-ids do. */
	if (root != OWN_ROOT)
		try_tree(search, OWN_ROOT, "", path, NULL);
	try_perf_cache(search, "debug");
	try_debuginfod(search);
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

int debug_file_open(struct binary *binary, int fd, int root)
{
	struct build_id build_id = binary->build_id;
	struct file_search search = {
		.store = binary->store, .build_id = &build_id, .debug = true, .fd = -ENOENT
	};
	Elf *elf = elf_file_begin(fd);
	GElf_Shdr header;

	if (elf)
		elf_file_build_id(elf, &build_id);
	if (!elf || !has_dwarf(elf) || !elf_file_section(elf, ".symtab", &header))
		try_everywhere(&search, root, binary->path,
			       elf ? read_debug_link(elf, &search.crc) : NULL);
	elf_end(elf);
	return search.fd;
}

int debug_file_open_shared(struct binary *binary, int root, const char *path,
			   const struct build_id *build_id)
{
	struct file_search search = {
		.store = binary->store, .build_id = build_id, .debug = true, .fd = -ENOENT
	};
	const char *common = strstr(path, "../.dwz/");

	/* Relative to the debug file, which lies somewhere under the debug folder. */
	if (common)
		file_search_try(&search, root, DEBUG_FOLDER "%s", common + strlen(".."));
	try_everywhere(&search, root, binary->path, path);
	return search.fd;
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

int debug_file_open_embedded(Elf *elf, int fd)
{
	Elf_Data *data = elf_file_section_data(elf, ".gnu_debugdata", MAX_EMBEDDED_SIZE / 8);
	int inflated = data ? file_from_memory("", 0) : -ENOENT;
	int status = inflated < 0 ? inflated : inflate_xz(data, fd, inflated);

	if (!status)
		return inflated;
	file_close(&inflated);
	return status;
}
