#include "binaries/places.h"

#include <elf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "binaries/file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* One pass over the list of places, which is the same each time for a given query. */
struct search {
	const struct places *places;
	struct file_query *query;
	u32 place; /* the number of the next one */
	int fd;	   /* the file once one is open; until then -ENOENT or a better reason */
};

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

int vdso_open(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)

	if (!image)
		return -ENOENT;
	return file_from_memory(image,
				image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
}

/* Counts a place, and says whether to try it: it is new, and no file is open yet. */
static bool is_next(struct search *search)
{
	if (search->fd >= 0 || search->place++ < search->query->next)
		return false;
	search->query->next = search->place;
	return true;
}

PRINTF_LIKE(3, 4) static void try_path(struct search *search, int root, const char *format, ...)
{
	char path[PATH_MAX];
	struct stat status;
	va_list arguments;
	int size, fd;

	if (!is_next(search))
		return;
	va_start(arguments, format);
	size = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = size < PATH_MAX ? file_open(root, path, &status) : -ENOENT;
	if (fd >= 0 || (search->fd == -ENOENT && fd != -ENOTDIR))
		search->fd = fd;
}

static void try_perf_cache(struct search *search, const char *name)
{
	char path[PATH_MAX];

	if (perf_cache_path(&search->query->build_id, name, path))
		try_path(search, OWN_ROOT, "%s", path);
}

static void try_debuginfod(struct search *search)
{
	const struct file_query *query = search->query;
	int fd;

	if (!search->places->debuginfod || !is_next(search))
		return;
	fd = debuginfod_fetch(search->places->debuginfod, &query->build_id,
			      query->kind != FILE_KIND_BINARY);
	if (fd >= 0)
		search->fd = fd;
}

static void try_for_binary(struct search *search)
{
	const char *path = search->places->path, *symfs = search->places->symfs;

	if (!strcmp(path, "[vdso]") && is_next(search))
		search->fd = vdso_open();
	if (symfs) {
		try_path(search, OWN_ROOT, "%s/%s", symfs, path);
		try_path(search, OWN_ROOT, "%s/%s", symfs, basename(path));
	}
	if (*path == '/')
		try_path(search, OWN_ROOT, "%s", path);
	if (symfs)
		try_path(search, OWN_ROOT, "%s/.build-id/%s/elf", symfs,
			 id_path(&search->query->build_id).text);
	try_perf_cache(search, "elf");
	try_perf_cache(search, "vdso");
	try_debuginfod(search);
}

/* The places that gdb knows. `prefix` goes before every path, and `link` may be empty. */
static void try_tree(struct search *search, int root, const char *prefix, const char *link)
{
	const struct build_id *build_id = &search->query->build_id;
	const char *path = search->places->path, *name = basename(path);
	int folder = (int)(name - path);

	if (build_id->size)
		try_path(search, root, "%s" DEBUG_FOLDER "/.build-id/%s.debug", prefix,
			 id_path(build_id).text);
	if (!*link)
		return;
	if (*link == '/') {
		try_path(search, root, "%s%s", prefix, link);
		return;
	}
	if (strcmp(name, link) != 0)
		try_path(search, root, "%s%.*s%s", prefix, folder, path, link);
	try_path(search, root, "%s%.*s.debug/%s", prefix, folder, path, link);
	try_path(search, root, "%s" DEBUG_FOLDER "%.*s%s", prefix, folder, path, link);
}

static void try_for_debug_file(struct search *search)
{
	const struct build_id *build_id = &search->query->build_id;
	const char *symfs = search->places->symfs, *link = search->query->name;

	if (symfs) {
		try_tree(search, OWN_ROOT, symfs, link);
		if (*link)
			try_path(search, OWN_ROOT, "%s/%s", symfs, basename(link));
		if (build_id->size)
			try_path(search, OWN_ROOT, "%s/.build-id/%s.debug", symfs,
				 id_path(build_id).text);
	}
	try_tree(search, search->places->root, "", link);
	/* A container's paths mean nothing on the host, but its build-ids do. */
	if (search->places->root != OWN_ROOT)
		try_tree(search, OWN_ROOT, "", "");
	try_perf_cache(search, "debug");
	try_debuginfod(search);
}

static void try_for_shared_file(struct search *search)
{
	const char *common = strstr(search->query->name, "../.dwz/");

	/* Such a name is relative to the debug file, which is somewhere under the debug folder. */
	if (common)
		try_path(search, search->places->root, DEBUG_FOLDER "%s", common + strlen(".."));
	try_for_debug_file(search);
}

/* A .dwo file is where the compiler left it, or has been moved along with the binary. */
static void try_split_in(struct search *search, int root, const char *prefix)
{
	const char *name = search->query->name, *folder = search->query->folder;
	const char *path = search->places->path;
	int beside = (int)(basename(path) - path);

	if (*name == '/') {
		try_path(search, root, "%s%s", prefix, name);
	} else {
		if (*folder == '/')
			try_path(search, root, "%s%s/%s", prefix, folder, name);
		else if (*folder && strcmp(folder, ".") != 0)
			try_path(search, root, "%s%.*s%s/%s", prefix, beside, path, folder, name);
		if (strchr(name, '/'))
			try_path(search, root, "%s%.*s%s", prefix, beside, path, name);
	}
	try_path(search, root, "%s%.*s%s", prefix, beside, path, basename(name));
}

static void try_for_split_file(struct search *search)
{
	const char *symfs = search->places->symfs;

	if (symfs) {
		try_split_in(search, OWN_ROOT, symfs);
		try_path(search, OWN_ROOT, "%s/%s", symfs, basename(search->query->name));
	}
	try_split_in(search, search->places->root, "");
}

static void try_for_package(struct search *search)
{
	const char *path = search->places->path, *symfs = search->places->symfs;

	if (symfs) {
		try_path(search, OWN_ROOT, "%s/%s.dwp", symfs, path);
		try_path(search, OWN_ROOT, "%s/%s.dwp", symfs, basename(path));
	}
	if (*path != '/')
		return;
	try_path(search, search->places->root, "%s.dwp", path);
	try_path(search, search->places->root, DEBUG_FOLDER "%s.dwp", path);
	try_path(search, search->places->root, DEBUG_FOLDER "/%s.dwp", basename(path));
}

int places_open_next(const struct places *places, struct file_query *query)
{
	struct search search = { .places = places, .query = query, .fd = -ENOENT };

	/* The query comes from code that has read an untrusted file. */
	if (query->build_id.size > BUILD_ID_MAX ||
	    !memchr(query->name, '\0', sizeof(query->name)) ||
	    !memchr(query->folder, '\0', sizeof(query->folder)))
		return -EINVAL;
	switch (query->kind) {
	case FILE_KIND_BINARY:
		try_for_binary(&search);
		break;
	case FILE_KIND_DEBUG:
		try_for_debug_file(&search);
		break;
	case FILE_KIND_SHARED:
		try_for_shared_file(&search);
		break;
	case FILE_KIND_SPLIT:
		try_for_split_file(&search);
		break;
	case FILE_KIND_PACKAGE:
		try_for_package(&search);
		break;
	case FILE_KIND_SCRATCH:
		return file_from_memory("", 0);
	default:
		break;
	}
	return search.fd;
}
