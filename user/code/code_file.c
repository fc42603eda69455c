#include "code/code_file.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "binaries/file.h"
#include "binaries/places.h"
#include "server/elf_names.h"
#include "store/placement.h"
#include "symbols/frame_index.h"
#include "unwind/cpus.h"

/* So many frames tell whether a file is the one that a profile was named from. */
#define MAX_COMPARED 1000

struct code_file {
	char *path;
	struct places places;
	struct file_finder finder;
	struct served served;
	struct reply opening; /* has the segments */
	struct elf_names *names;
	Elf *elf; /* the binary; NULL if there is only its debug file */
	struct frame_index frames;

	VEC(u8) code;
	struct arena text; /* of the last answer */
	struct source_lines lines;
	struct source_sites sites;
};

void code_file_free(struct code_file *file)
{
	if (!file)
		return;
	elf_names_free(file->names);
	elf_end(file->elf);
	served_close(&file->served);
	reply_clear(&file->opening);
	vec_free(&file->code);
	arena_free(&file->text);
	free(file->path);
	free(file);
}

static int open_next(void *places, struct file_query *query)
{
	return places_open_next(places, query);
}

/* Takes over `fd`. If that is negative, the file is sought by the request's build-id. */
static int code_file_new(struct code_search *search, const char *path, int fd,
			 const struct request *request, struct code_file **result)
{
	struct code_file *file = calloc(1, sizeof(*file));
	char *own_path = strdup(path);
	int status;

	if (!file || !own_path) {
		file_close(&fd);
		free(own_path);
		free(file);
		return -ENOMEM;
	}
	file->path = own_path;
	file->places = (struct places){ .path = own_path,
					.root = OWN_ROOT,
					.symfs = search->symfs,
					.debuginfod = &search->debuginfod };
	file->finder = (struct file_finder){ .open_next = open_next, .context = &file->places };
	status = served_open(&file->served, request, fd, &file->finder, &file->opening)
			 ?: file->opening.answer.names_problem;
	if (!status) {
		file->names = elf_names_new(&file->served);
		status = file->names ? 0 : -ENOMEM;
	}
	if (status) {
		code_file_free(file);
		return status;
	}
	if (!file->served.identity.debug_only)
		file->elf = elf_file_begin(file->served.fd);
	file->frames = (struct frame_index){ .elf = file->elf, .fd = file->served.fd };
	if (file->elf)
		frame_index_read(&file->frames);
	*result = file;
	return 0;
}

int code_file_open(struct code_search *search, const char *path, struct code_file **file)
{
	struct request request = { .type = REQUEST_OPEN };
	struct stat status;
	int fd = file_open(OWN_ROOT, path, &status);

	if (fd < 0)
		return fd;
	request.stamp = file_stamp_from(&status);
	return code_file_new(search, path, fd, &request, file);
}

enum likeness {
	NOT_COMPARED, /* the profile or the file has no name for the frame */
	ALIKE,
	UNLIKE,
};

/* Compares the name and the line that a frame has in the profile with what the file says. */
static enum likeness compare_frame(struct code_file *file, const struct profile *profile, u32 frame)
{
	size_t count;
	const struct profile_line *named =
		profile_lines(profile, profile_frame(profile, frame).lines, &count);
	const struct source_lines *lines;
	const struct source_line *outer;
	const char *name;
	u64 address;

	if (!count || !code_file_place(file, profile, frame, &address) ||
	    code_file_lines(file, address, &lines) || !lines->count)
		return NOT_COMPARED;
	named += count - 1;
	outer = &lines->items[lines->count - 1];
	name = profile_string(profile, profile_function(profile, named->function)->system_name);
	if (!*name)
		return NOT_COMPARED;
	if (named->line && outer->line && named->line != outer->line)
		return UNLIKE;
	return strcmp(name, outer->system_name) == 0 ? ALIKE : UNLIKE;
}

bool code_file_contradicts(struct code_file *file, const struct profile *profile, u32 path)
{
	u32 compared = 0, unlike = 0;

	for (u32 id = 1; id <= profile_frame_count(profile) && compared < MAX_COMPARED; id++) {
		const struct profile_mapping *mapping =
			profile_mapping(profile, profile_frame(profile, id).mapping);
		enum likeness likeness = mapping->path == path && !mapping->build_id
						 ? compare_frame(file, profile, id)
						 : NOT_COMPARED;

		compared += likeness != NOT_COMPARED;
		unlike += likeness == UNLIKE;
	}
	/* A few may differ in the right file too, because a function can have several names. */
	return unlike * 10 > compared;
}

/* Gives `status`. Unless that is 0, the file is dropped. */
static int keep_unless(int status, struct code_file **file)
{
	if (status) {
		code_file_free(*file);
		*file = NULL;
	}
	return status;
}

/*
 * Without a build-id, no file may contradict the profile's names. The user vouches for one under
 * --symfs. The file at the path itself must not have changed since the recording, and must agree
 * with the profile on a frame.
 */
static int find_without_build_id(struct code_search *search, const struct profile *profile,
				 u32 frame, struct code_file **file)
{
	const struct profile_header *header = profile_header(profile);
	u32 path_id = profile_mapping(profile, profile_frame(profile, frame).mapping)->path;
	const char *path = profile_string(profile, path_id);
	char under_symfs[PATH_MAX];
	int status;

	if (search->symfs &&
	    snprintf(under_symfs, PATH_MAX, "%s/%s", search->symfs, path) < PATH_MAX &&
	    !code_file_open(search, under_symfs, file))
		return keep_unless(
			code_file_contradicts(*file, profile, path_id) ? FILE_DIFFERENT : 0, file);
	if (*path != '/' || !header->time_ns)
		return FILE_UNPROVEN;
	status = code_file_open(search, path, file);
	if (status)
		return status;
	if ((u64)code_file_modified_ns(*file) > (u64)header->time_ns + (u64)header->duration_ns ||
	    code_file_contradicts(*file, profile, path_id))
		return keep_unless(FILE_DIFFERENT, file);
	return keep_unless(compare_frame(*file, profile, frame) == ALIKE ? 0 : FILE_UNPROVEN, file);
}

int code_file_find(struct code_search *search, const struct profile *profile, u32 frame,
		   struct code_file **file)
{
	const struct profile_mapping *mapping =
		profile_mapping(profile, profile_frame(profile, frame).mapping);
	const char *path = profile_string(profile, mapping->path);
	struct request request = { .type = REQUEST_OPEN,
				   .flags = strcmp(path, "[vdso]") == 0 ? OPEN_VDSO : 0 };

	request.build_id.size = (u8)text_from_hex(profile_string(profile, mapping->build_id),
						  request.build_id.bytes, BUILD_ID_MAX);
	if (!request.build_id.size)
		return find_without_build_id(search, profile, frame, file);
	return code_file_new(search, path, -1, &request, file);
}

const struct build_id *code_file_build_id(const struct code_file *file)
{
	return &file->served.identity.build_id;
}

s64 code_file_modified_ns(const struct code_file *file)
{
	const struct served *served = &file->served;

	return served->fd >= 0 ? served->identity.stamp.modified_ns
			       : served->debug_stamp.modified_ns;
}

u16 code_file_machine(const struct code_file *file)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->elf, &header) ? header.e_machine : EM_NONE;
}

bool code_file_has_section(const struct code_file *file, const char *name)
{
	GElf_Shdr header;

	return file->elf && elf_file_section(file->elf, name, &header);
}

const struct code_reader *code_file_reader(const struct code_file *file)
{
	const struct unwind_cpu *cpu = unwind_cpu_of_elf(file->elf);

	return cpu ? cpu->code_reader : NULL;
}

bool code_file_place(const struct code_file *file, const struct profile *profile, u32 frame,
		     u64 *address)
{
	struct profile_frame placed = profile_frame(profile, frame);
	struct placement placement = {
		.rule = file->served.identity.debug_only ? PLACE_BY_SIZE : PLACE_BY_FILE_OFFSET,
		.segments = file->opening.parts[PART_SEGMENTS],
		.segment_count = file->opening.answer.sizes[PART_SEGMENTS] / sizeof(struct segment),
	};
	const struct profile_mapping *mapping = profile_mapping(profile, placed.mapping);

	/* Some inputs, such as the text of `perf script`, do not say where a file was mapped. */
	*address = placed.address;
	return *address >= mapping->start && *address < mapping->limit &&
	       placement_to_linked(&placement, mapping, address);
}

int code_file_lines(struct code_file *file, u64 address, const struct source_lines **lines)
{
	struct answer faults = { 0 };

	*lines = &file->lines;
	arena_free(&file->text);
	return elf_names_find(file->names, address, &file->text, &file->lines, &faults);
}

static int find_symbol(struct code_file *file, u64 address, char name[MAX_MANGLED_SIZE],
		       struct code_symbol *found)
{
	struct answer faults = { 0 };

	found->name = name;
	return elf_names_find_symbol(file->names, address, name, &found->table, &found->symbol,
				     &faults);
}

int code_file_symbol(struct code_file *file, u64 address, struct code_symbol *found)
{
	return find_symbol(file, address, file->lines.buffer, found);
}

int code_file_sites(struct code_file *file, u64 address, const struct source_sites **sites)
{
	struct dwarf_lines *dwarf;
	struct code_symbol found;
	int status;

	*sites = &file->sites;
	file->sites.count = 0;
	status = find_symbol(file, address, file->sites.buffer, &found)
			 ?: elf_names_dwarf(file->names, &dwarf);
	if (status)
		return status == -ENOENT ? 0 : status;
	return dwarf_lines_find_sites(dwarf, address, found.table, found.symbol, &file->sites);
}

bool code_file_checksum(struct code_file *file, u64 address, const char *path, u8 md5[MD5_SIZE])
{
	struct dwarf_lines *dwarf;

	return !elf_names_dwarf(file->names, &dwarf) &&
	       dwarf_lines_checksum(dwarf, address, path, md5);
}

static const char *outer_name(struct code_file *file, u64 address)
{
	const struct source_lines *lines;

	if (code_file_lines(file, address, &lines) || !lines->count)
		return NULL;
	return lines->items[lines->count - 1].system_name;
}

/* A stripped Go program still names every address. Its function is as long as the name lasts. */
static int bound_by_name(struct code_file *file, u64 address, struct code *code)
{
	const char *name = outer_name(file, address), *next;
	char *own = name ? strdup(name) : NULL;

	if (!own)
		return name ? -ENOMEM : FILE_UNPLACED;
	*code = (struct code){ .address = address, .size = 1 };
	while (code->size <= MAX_FUNCTION_SIZE && (next = outer_name(file, code->address - 1)) &&
	       strcmp(next, own) == 0) {
		code->address--;
		code->size++;
	}
	while (code->size <= MAX_FUNCTION_SIZE &&
	       (next = outer_name(file, code->address + code->size)) && strcmp(next, own) == 0)
		code->size++;
	free(own);
	return 0;
}

static int bound_function(struct code_file *file, u64 address, struct code *code)
{
	struct code_symbol found;
	int status = code_file_symbol(file, address, &found);

	if (status)
		return status;
	if (found.symbol) {
		*code = (struct code){ .address = found.symbol->start, .size = found.symbol->size };
	} else {
		code->address = address - frame_index_inset(&file->frames, address);
		code->size = frame_index_size(&file->frames, code->address);
	}
	return address - code->address < code->size ? 0 : bound_by_name(file, address, code);
}

int code_file_function(struct code_file *file, u64 address, struct code *code)
{
	int status = file->elf ? bound_function(file, address, code) : -ENOENT;
	u64 offset, available;

	if (status)
		return status;
	if (code->size > MAX_FUNCTION_SIZE)
		return FILE_TOO_LARGE;
	if (vec_reserve(&file->code, code->size))
		return -ENOMEM;
	code->bytes = file->code.items;
	if (!elf_file_offset_of(file->elf, code->address, &offset, &available) ||
	    available < code->size ||
	    !file_read(file->served.fd, file->code.items, code->size, offset))
		return FILE_DAMAGED;
	return 0;
}
