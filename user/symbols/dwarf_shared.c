#include "symbols/dwarf_shared.h"

#include <stdio.h>
#include <string.h>

#include "binaries/debug_file.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"

/* How a file refers to the one that dwz has moved part of it to. */
struct link {
	const char *path;
	struct build_id id;
};

static bool read_path(struct cursor *cursor, struct link *link)
{
	const u8 *end = cursor_done(cursor)
				? NULL
				: memchr(cursor->at, '\0', (size_t)(cursor->end - cursor->at));

	link->path = (const char *)cursor->at;
	if (end)
		cursor->at = end + 1;
	return end;
}

static bool read_id(struct cursor bytes, struct link *link)
{
	size_t size = (size_t)(bytes.end - bytes.at);

	if (!size || size > BUILD_ID_MAX)
		return false;
	link->id = (struct build_id){ .size = (u8)size };
	memcpy(link->id.bytes, bytes.at, size);
	return true;
}

/* Both files have a .debug_sup: a version, which of the two this is, a path and a checksum. */
static bool read_sup(const struct dwarf_file *file, bool is_shared, struct link *link)
{
	struct cursor cursor = file->sections[SECTION_SUP];

	return dwarf_file_number(file, &cursor, 2) == 5 && cursor_byte(&cursor) == is_shared &&
	       read_path(&cursor, link) &&
	       read_id(cursor_take(&cursor, cursor_uleb(&cursor)), link);
}

/* Binaries may share nothing but strings, and libdw refuses a file that has no entries. */
static int open_file(struct dwarf_shared *shared, int fd)
{
	static const u8 no_entries[1];
	struct dwarf_file *file = &shared->file;
	int status = dwarf_file_open(file, fd);

	if (status != -ENODATA)
		return status;
	file->sections[SECTION_INFO] = (struct cursor){ no_entries, no_entries + 1, false };
	return dwarf_view_open(&shared->strings, file->sections, file->is_big_endian);
}

static int open_supplementary(struct dwarf_shared *shared, const struct link *wanted,
			      const struct file_finder *finder)
{
	struct file_query query = { .kind = FILE_KIND_SHARED, .build_id = wanted->id };
	int fd, status = -ENOENT;
	struct link own;

	snprintf(query.name, sizeof(query.name), "%s", wanted->path);
	while (status && status != -ENOMEM &&
	       (fd = finder->open_next(finder->context, &query)) >= 0) {
		dwarf_shared_close(shared);
		status = open_file(shared, fd);
		file_close(&fd);
		if (!status && !(read_sup(&shared->file, true, &own) &&
				 build_id_matches(&wanted->id, &own.id)))
			status = FILE_DIFFERENT;
	}
	return status;
}

int dwarf_shared_open(struct dwarf_shared *shared, struct dwarf_file *file,
		      const struct file_finder *finder)
{
	struct cursor alt_link = file->alt_link;
	int status = -ENOENT;
	struct link link;

	if (read_path(&alt_link, &link) && read_id(alt_link, &link)) {
		int fd = debug_file_open_shared(finder, link.path, &link.id);

		status = open_file(shared, fd);
		file_close(&fd);
	} else if (read_sup(file, false, &link)) {
		status = open_supplementary(shared, &link, finder);
	}
	if (status)
		dwarf_shared_close(shared);
	else
		dwarf_setalt(file->dwarf, shared->file.dwarf ?: shared->strings.dwarf);
	return status == -ENOMEM ? status : 0;
}

void dwarf_shared_close(struct dwarf_shared *shared)
{
	dwarf_view_close(&shared->strings);
	dwarf_file_close(&shared->file);
}
