#include "symbols/elf_names.h"

#include <string.h>

#include "base/intern.h"
#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_lines.h"
#include "symbols/elf_symbols.h"
#include "symbols/frame_index.h"
#include "symbols/gopclntab.h"

#define MAX_LOADS 64
#define SMALLEST_PAGE 4096

/* In the order in which they are asked. */
enum table {
	TABLE_FULL,
	TABLE_DYNAMIC,
	TABLE_EMBEDDED,
	TABLE_STUBS,
	TABLE_COUNT,
};

struct load {
	u64 offset, address, size;
	bool executable;
};

struct cached_line {
	u32 system_name, name, file; /* strings */
	u32 line, start_line;
};

struct elf_names {
	struct native *native;
	int fd; /* the binary, or why it cannot be had */
	int embedded_fd;
	bool opened, read_now, failed;
	bool debug_only; /* there is no code in the file, so its offsets mean nothing */
	VEC(struct load) loads;

	struct symtab tables[TABLE_COUNT];
	bool table_is_read[TABLE_COUNT];
	struct gopclntab *go;
	struct dwarf_lines *dwarf;
	bool go_is_read, lacks_dwarf;

	struct frame_index frames; /* from the first address with no name, until the run ends */

	struct map answers; /* from an address to (its first line or its inset << 8 | line count) */
	VEC(struct cached_line) lines;
	struct intern strings;
};

struct elf_names *elf_names_new(struct native *native)
{
	struct elf_names *names = calloc(1, sizeof(*names));

	if (names) {
		names->native = native;
		names->fd = names->embedded_fd = -1;
	}
	return names;
}

void elf_names_close_dwarf(struct elf_names *names)
{
	if (!names)
		return;
	dwarf_lines_free(names->dwarf);
	names->dwarf = NULL;
}

void elf_names_free(struct elf_names *names)
{
	if (!names)
		return;
	elf_names_close_dwarf(names);
	gopclntab_free(names->go);
	for (int i = 0; i < TABLE_COUNT; i++)
		symtab_free(&names->tables[i]);
	store_close(names->native->binary.store, &names->embedded_fd);
	vec_free(&names->loads);
	map_free(&names->answers);
	vec_free(&names->lines);
	intern_free(&names->strings);
	free(names);
}

size_t elf_names_memory(const struct elf_names *names)
{
	size_t total;

	if (!names)
		return 0;
	total = sizeof(*names) + names->answers.capacity * (sizeof(struct map_entry) + 1) +
		names->lines.capacity * sizeof(struct cached_line) + names->strings.arena.size +
		names->strings.keys.capacity * sizeof(struct intern_item) +
		names->strings.slot_count * sizeof(u32);
	for (int i = 0; i < TABLE_COUNT; i++)
		total += symtab_memory(&names->tables[i]);
	total += dwarf_lines_memory(names->dwarf) + (names->go ? GOPCLNTAB_MEMORY : 0);
	if (names->embedded_fd >= 0)
		total += names->tables[TABLE_EMBEDDED].file_offset +
			 names->tables[TABLE_EMBEDDED].file_size;
	return total;
}

/* Turns what is wrong with the file into a warning. */
static int tolerate(struct elf_names *names, int status)
{
	const char *cure = NULL;

	if (!status || status == -ENOMEM)
		return status;
	if (status == FILE_UNPROVEN)
		cure = "give it with --build-id, or the file's tree with --symfs";
	else if (names->native->source == SOURCE_RECORDED && names->fd < 0)
		cure = "put a copy under --symfs, or set DEBUGINFOD_URLS";
	else if (status == -EMFILE)
		cure = "raise `ulimit -n`";
	binary_warn(&names->native->binary, status, cure);
	return 0;
}

/* libelf takes a file whose section headers are cut off for one that has none. */
static bool has_lost_sections(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) && header.e_shoff && header.e_shnum > 1 &&
	       !elf_nextscn(elf, NULL);
}

static int read_loads(struct elf_names *names, Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment) && names->loads.count < MAX_LOADS; i++) {
		struct load load = { segment.p_offset, segment.p_vaddr, segment.p_filesz,
				     segment.p_flags & PF_X };

		if (segment.p_type != PT_LOAD)
			continue;
		if (load.executable && segment.p_filesz < segment.p_memsz &&
		    !(segment.p_flags & PF_W))
			names->debug_only = true;
		if (load.executable && names->debug_only)
			load.size = segment.p_memsz;
		if (vec_push(&names->loads, load))
			return -ENOMEM;
	}
	return names->loads.count && !has_lost_sections(elf) ? 0 : FILE_DAMAGED;
}

static int open_binary(struct elf_names *names)
{
	int fd = native_file(names->native), status;
	Elf *elf;

	names->fd = fd;
	names->opened = names->read_now = true;
	if (fd < 0) {
		names->debug_only = true;
		fd = native_debug_file(names->native);
	}
	if (fd < 0) {
		names->failed = true;
		return tolerate(names, names->fd);
	}
	elf = elf_file_begin(fd);
	status = elf ? read_loads(names, elf) : FILE_DAMAGED;
	elf_end(elf);
	return tolerate(names, status);
}

/* Without the binary, a mapping that has the size of the only code segment is that segment. */
static bool place_in_debug_file(struct elf_names *names, const struct profile_mapping *mapping,
				u64 *address)
{
	const struct load *code = NULL;
	u64 start, pages;

	vec_for_each(load, &names->loads) {
		if (load->executable && code)
			return false;
		if (load->executable)
			code = load;
	}
	if (!code)
		return false;
	start = code->address / SMALLEST_PAGE * SMALLEST_PAGE;
	pages = (code->address + code->size - start + SMALLEST_PAGE - 1) / SMALLEST_PAGE;
	*address += start - mapping->start;
	return mapping->limit - mapping->start == pages * SMALLEST_PAGE;
}

/* Turns a sampled address into the one that the linker gave the same byte. */
static bool to_linked(struct elf_names *names, const struct profile_mapping *mapping, u64 *address)
{
	enum key_type type = names->native->key.type;
	u64 offset = *address - mapping->start + mapping->offset;

	if (type == KEY_LINKED) {
		*address = offset;
		return true;
	}
	if (type == KEY_KERNEL_IMAGE) {
		vec_for_each(load, &names->loads) {
			*address = offset + load->address;
			if (load->executable)
				return true;
		}
		return false;
	}
	if (names->debug_only)
		return place_in_debug_file(names, mapping, address);
	vec_for_each(load, &names->loads) {
		if (offset - load->offset < load->size) {
			*address = offset - load->offset + load->address;
			return true;
		}
	}
	return false;
}

static int read_symbols_of(int fd, struct symtab *table)
{
	Elf *elf = elf_file_begin(fd);
	int status = elf ? elf_symbols_read(elf, fd, SHT_SYMTAB, table) : FILE_DAMAGED;

	elf_end(elf);
	return status;
}

static int read_full_table(struct elf_names *names, Elf *elf, struct symtab *table)
{
	int status = elf ? elf_symbols_read(elf, names->fd, SHT_SYMTAB, table) : 0;

	if (!table->symbols.count && status != -ENOMEM && native_debug_file(names->native) >= 0)
		return read_symbols_of(names->native->debug_fd, table);
	return status;
}

static int read_embedded_table(struct elf_names *names, Elf *elf, struct symtab *table)
{
	int fd = debug_file_open_embedded(elf, names->fd), status;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	status = read_symbols_of(fd, table);
	if (table->symbols.count)
		names->embedded_fd = store_keep(names->native->binary.store, fd);
	else
		file_close(&fd);
	return status;
}

static int read_table(struct elf_names *names, enum table which)
{
	struct symtab *table = &names->tables[which];
	Elf *elf = elf_file_begin(names->fd);
	int status = 0;

	names->table_is_read[which] = true;
	if (which == TABLE_FULL)
		status = read_full_table(names, elf, table);
	else if (elf && which == TABLE_DYNAMIC)
		status = elf_symbols_read(elf, names->fd, SHT_DYNSYM, table);
	else if (elf && which == TABLE_EMBEDDED)
		status = read_embedded_table(names, elf, table);
	else if (elf)
		status = elf_symbols_add_stubs(elf, table);
	if (!status && elf && which != TABLE_STUBS)
		status = elf_symbols_complete(elf, names->fd,
					      !strcmp(names->native->binary.path, "[vdso]"), table);
	elf_end(elf);
	return tolerate(names, status);
}

/* Leaves the name empty if no symbol covers the address. */
static int find_symbol(struct elf_names *names, u64 address, char name[MAX_NAME_SIZE])
{
	for (enum table which = 0; which < TABLE_COUNT; which++) {
		if (!names->table_is_read[which] && read_table(names, which))
			return -ENOMEM;
		if (symtab_find(&names->tables[which], address, name))
			return 0;
	}
	*name = '\0';
	return 0;
}

static int add_string(struct elf_names *names, const char *text, u32 *id)
{
	text = text ? text : "";
	return intern_add(&names->strings, text, strnlen(text, MAX_NAME_SIZE - 1), id) < 0 ? -ENOMEM
											   : 0;
}

static int remember(struct elf_names *names, u64 address, const struct source_lines *lines)
{
	u64 answer = (lines->count ? names->lines.count : lines->inset) << 8 | lines->count;
	char buffer[MAX_NAME_SIZE];
	struct map_entry *entry;

	for (size_t i = 0; i < lines->count; i++) {
		const struct source_line *line = &lines->items[i];
		struct cached_line cached = { .line = line->line, .start_line = line->start_line };

		if (add_string(names, line->system_name, &cached.system_name) ||
		    add_string(names, demangle(line->system_name, buffer), &cached.name) ||
		    add_string(names, line->file, &cached.file) || vec_push(&names->lines, cached))
			return -ENOMEM;
	}
	entry = map_insert(&names->answers, address);
	if (!entry)
		return -ENOMEM;
	entry->value = answer;
	return 0;
}

static bool recall(const struct elf_names *names, u64 address, struct source_lines *lines)
{
	const struct map_entry *entry = map_find(&names->answers, address);

	lines->count = entry ? entry->value & 0xff : 0;
	lines->inset = entry && !lines->count ? (u32)(entry->value >> 8) : 0;
	for (size_t i = 0; i < lines->count; i++) {
		const struct cached_line *cached = &names->lines.items[(entry->value >> 8) + i];

		lines->items[i] = (struct source_line){
			.system_name = intern_data(&names->strings, cached->system_name),
			.name = intern_data(&names->strings, cached->name),
			.file = intern_data(&names->strings, cached->file),
			.line = cached->line,
			.start_line = cached->start_line,
		};
	}
	return entry;
}

static int find_in_go(struct elf_names *names, u64 address, struct arena *arena,
		      struct source_lines *lines)
{
	if (!names->go_is_read) {
		Elf *elf = elf_file_begin(names->fd);
		int status = elf ? gopclntab_open(elf, names->fd, &names->go) : 0;

		elf_end(elf);
		names->go_is_read = true;
		if (status != -ENOENT && tolerate(names, status))
			return -ENOMEM;
	}
	if (!names->go)
		return 0;
	return gopclntab_lines(names->go, address, names->native->binary.store->options.no_lines,
			       arena, lines);
}

static int open_dwarf(struct elf_names *names)
{
	struct native *native = names->native;
	int status = dwarf_lines_open(&native->binary, names->fd, live_root(native), &names->dwarf);

	if (status != -ENOENT || native_debug_file(native) < 0)
		return status;
	return dwarf_lines_open(&native->binary, native->debug_fd, live_root(native),
				&names->dwarf);
}

static int find_in_dwarf(struct elf_names *names, u64 address, struct arena *arena,
			 struct source_lines *lines)
{
	int status;

	if (names->lacks_dwarf || names->native->binary.store->options.no_lines)
		return 0;
	status = names->dwarf ? 0 : open_dwarf(names);
	if (!status)
		status = dwarf_lines_find(names->dwarf, address, arena, lines);
	if (!status || status == -ENOMEM)
		return status;
	if (status != -ENOENT)
		binary_warn_of(&names->native->binary, "lines or inlined calls", status, NULL);
	elf_names_close_dwarf(names);
	names->lacks_dwarf = true;
	lines->count = 0;
	return 0;
}

/* The symbol names the outermost function, so that it has one name with or without DWARF. */
static int find_in_tables(struct elf_names *names, u64 address, struct arena *arena,
			  struct source_lines *lines)
{
	int status = find_symbol(names, address, lines->buffer);

	if (!status)
		status = find_in_dwarf(names, address, arena, lines);
	if (status)
		return status;
	if (*lines->buffer && !lines->count)
		source_lines_set(lines, lines->buffer);
	else if (*lines->buffer)
		lines->items[lines->count - 1].system_name = lines->buffer;
	else if (lines->count && !lines->items[lines->count - 1].system_name)
		lines->count = 0;
	return 0;
}

static u32 find_inset(struct elf_names *names, u64 address)
{
	if (!names->frames.elf && names->fd >= 0) {
		names->frames =
			(struct frame_index){ .elf = elf_file_begin(names->fd), .fd = names->fd };
		if (names->frames.elf)
			frame_index_read(&names->frames);
	}
	return frame_index_inset(&names->frames, address);
}

static int resolve(struct elf_names *names, u64 address, struct source_lines *lines)
{
	struct arena arena = { 0 };
	int status = find_in_go(names, address, &arena, lines);

	if (!status && !lines->count)
		status = find_in_tables(names, address, &arena, lines);
	if (!status && !lines->count)
		lines->inset = find_inset(names, address);
	if (!status)
		status = remember(names, address, lines);
	arena_free(&arena);
	return status;
}

static bool files_are_intact(struct elf_names *names)
{
	if ((names->fd < 0 || native_is_intact(names->native)) &&
	    native_debug_file_is_intact(names->native))
		return true;
	tolerate(names, FILE_CHANGED);
	names->failed = true;
	return false;
}

int elf_names_find(struct elf_names *names, const struct profile_mapping *mapping, u64 address,
		   struct source_lines *lines)
{
	int status = names->opened ? 0 : open_binary(names);

	if (status || names->failed || !to_linked(names, mapping, &address) ||
	    recall(names, address, lines))
		return status;
	if (!names->read_now && !files_are_intact(names))
		return 0;
	names->read_now = true;
	status = resolve(names, address, lines);
	recall(names, address, lines);
	return status;
}

bool elf_names_end(struct elf_names *names)
{
	bool sound = !names->failed && (!names->read_now || files_are_intact(names));

	names->read_now = false;
	elf_end(names->frames.elf);
	names->frames = (struct frame_index){ 0 };
	return sound;
}
